#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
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
        if (bytes > capacity_ || !memory_) grow(bytes);
        return {static_cast<T*>(start_), static_cast<size_t>(count)};
    }

private:
    struct Release {
        void operator()(void* memory) const { std::free(memory); }
    };

    void grow(size_t bytes);

    std::unique_ptr<void, Release> memory_;
    void* start_ = nullptr;  // aligned, within it
    size_t capacity_ = 0;
};

}  // namespace lens
