#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

namespace lens {

static_assert(std::endian::native == std::endian::little, "tensor data is copied without swapping bytes");

/// The caller checks the bounds.
template <class T>
T loadLittle(std::string_view bytes, size_t offset = 0) {
    T value;
    std::memcpy(&value, bytes.data() + offset, sizeof value);
    return value;
}

template <class T, class Value>
void appendLittle(std::string& bytes, Value value) {
    const auto narrowed = static_cast<T>(value);
    bytes.append(reinterpret_cast<const char*>(&narrowed), sizeof narrowed);
}

}  // namespace lens
