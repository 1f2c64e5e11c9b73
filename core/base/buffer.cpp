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

    // Not aligned_alloc: glibc seldom reuses such a block, so that memory would grow with each scan.
    memory_.reset();
    memory_.reset(std::malloc(rounded + alignment));
    if (!memory_) throw std::bad_alloc();
    size_t room = rounded + alignment;
    start_ = memory_.get();
    std::align(alignment, rounded, start_, room);
    if (isLarge) ::madvise(start_, rounded, MADV_HUGEPAGE);
    capacity_ = rounded;
}

}  // namespace lens
