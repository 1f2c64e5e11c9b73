#include "core/base/buffer.h"

#include <sys/mman.h>

#include <new>

namespace lens {

void Buffer::grow(size_t bytes) {
    // Huge pages spare a large buffer thousands of faults, and scattered writes to it as many TLB misses.
    constexpr size_t kCacheLine = 64;
    constexpr size_t kHugePage = 2 << 20;
    const bool isLarge = bytes >= 2 * kHugePage;
    const size_t alignment = isLarge ? kHugePage : kCacheLine;
    const size_t rounded = (bytes / alignment + 1) * alignment;

    memory_.reset();
    memory_.reset(std::aligned_alloc(alignment, rounded));
    if (!memory_) throw std::bad_alloc();
    if (isLarge) ::madvise(memory_.get(), rounded, MADV_HUGEPAGE);
    capacity_ = rounded;
}

}  // namespace lens
