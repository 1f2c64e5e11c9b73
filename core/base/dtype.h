#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace lens {

enum class DType : uint8_t {
    F64,
    F32,
    F16,
    BF16,
    F8E4M3,
    F8E5M2,
    F8E4M3Fnuz,
    F8E5M2Fnuz,
    F8E8M0,
    F4x2,  // two 4-bit floats in one byte, which torch counts as one element and cannot cast
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
    C32,
    C64,
    C128,
};

struct DTypeInfo {
    DType dtype;
    int bytes;
    bool floating;  // an export casts these, and copies all others
    std::string_view name;
    std::string_view torchName;
    std::string_view torchStorage;     // empty: torch saves it in an untyped storage
    std::string_view safetensorsName;  // empty: safetensors cannot hold it
};

std::span<const DTypeInfo> allDTypes();
const DTypeInfo& infoOf(DType dtype);

/// Looks a dtype up by one of its names, as in `findDType(&DTypeInfo::torchName, "float32")`.
std::optional<DType> findDType(std::string_view DTypeInfo::*field, std::string_view name);

inline int64_t sizeOf(DType dtype) {
    return infoOf(dtype).bytes;
}

inline bool isFloating(DType dtype) {
    return infoOf(dtype).floating;
}

/// Of 16 bits or more, unlike those that serve as quantized codes.
inline bool isWideFloat(DType dtype) {
    return isFloating(dtype) && sizeOf(dtype) > 1;
}

inline std::string_view nameOf(DType dtype) {
    return infoOf(dtype).name;
}

}  // namespace lens
