#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace lens {

/// Scratch memory that grows on demand and, unlike a vector, is never cleared.
class Buffer {
public:
    /// Invalidates what earlier calls returned.
    template <class T = std::byte>
    std::span<T> take(int64_t count) {
        const size_t bytes = static_cast<size_t>(count) * sizeof(T);
        if (bytes > capacity_ || !memory_) {
            memory_.reset(::operator new(bytes, kAlignment));
            capacity_ = bytes;
        }
        return {static_cast<T*>(memory_.get()), static_cast<size_t>(count)};
    }

private:
    static constexpr std::align_val_t kAlignment{64};

    struct Release {
        void operator()(void* memory) const { ::operator delete(memory, kAlignment); }
    };

    std::unique_ptr<void, Release> memory_;
    size_t capacity_ = 0;
};

}  // namespace lens
