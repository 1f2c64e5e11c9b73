#include "core/base/dtype.h"

#include <array>

namespace lens {
namespace {

constexpr std::array<DTypeInfo, 22> kDTypes{{
    {DType::F64, 8, true, "fp64", "float64", "DoubleStorage", "F64"},
    {DType::F32, 4, true, "fp32", "float32", "FloatStorage", "F32"},
    {DType::F16, 2, true, "fp16", "float16", "HalfStorage", "F16"},
    {DType::BF16, 2, true, "bf16", "bfloat16", "BFloat16Storage", "BF16"},
    {DType::F8E4M3, 1, true, "fp8_e4m3", "float8_e4m3fn", "", "F8_E4M3"},
    {DType::F8E5M2, 1, true, "fp8_e5m2", "float8_e5m2", "", "F8_E5M2"},
    {DType::F8E4M3Fnuz, 1, true, "fp8_e4m3fnuz", "float8_e4m3fnuz", "", "F8_E4M3FNUZ"},
    {DType::F8E5M2Fnuz, 1, true, "fp8_e5m2fnuz", "float8_e5m2fnuz", "", "F8_E5M2FNUZ"},
    {DType::F8E8M0, 1, true, "fp8_e8m0", "float8_e8m0fnu", "", "F8_E8M0"},
    {DType::F4x2, 1, false, "fp4x2", "float4_e2m1fn_x2", "", "F4"},
    {DType::I64, 8, false, "int64", "int64", "LongStorage", "I64"},
    {DType::I32, 4, false, "int32", "int32", "IntStorage", "I32"},
    {DType::I16, 2, false, "int16", "int16", "ShortStorage", "I16"},
    {DType::I8, 1, false, "int8", "int8", "CharStorage", "I8"},
    {DType::U64, 8, false, "uint64", "uint64", "", "U64"},
    {DType::U32, 4, false, "uint32", "uint32", "", "U32"},
    {DType::U16, 2, false, "uint16", "uint16", "", "U16"},
    {DType::U8, 1, false, "uint8", "uint8", "ByteStorage", "U8"},
    {DType::Bool, 1, false, "bool", "bool", "BoolStorage", "BOOL"},
    {DType::C32, 4, false, "complex32", "complex32", "", ""},
    {DType::C64, 8, false, "complex64", "complex64", "ComplexFloatStorage", "C64"},
    {DType::C128, 16, false, "complex128", "complex128", "ComplexDoubleStorage", ""},
}};

}  // namespace

std::span<const DTypeInfo> allDTypes() {
    return kDTypes;
}

const DTypeInfo& infoOf(DType dtype) {
    return kDTypes[static_cast<size_t>(dtype)];
}

std::optional<DType> findDType(std::string_view DTypeInfo::*field, std::string_view name) {
    for (const DTypeInfo& info : kDTypes) {
        if (!name.empty() && info.*field == name) return info.dtype;
    }
    return std::nullopt;
}

}  // namespace lens
