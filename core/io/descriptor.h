#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "core/base/finding.h"

namespace lens {

/// Owns an open file.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    /// Empty on failure, with `errno` set. It never has a standard stream's number.
    static Descriptor open(const fs::path& path, int flags);

    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_ = -1;
};

/// Throws "Cannot <action> <path>: <errno in words>", with advice for the common causes.
[[noreturn]] void throwSystemError(std::string_view action, const fs::path& path);

}  // namespace lens
