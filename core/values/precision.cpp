#include "core/values/precision.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

std::optional<Precision> precisionNamed(std::string_view text) {
    const std::string name = lowerCase(trim(text));
    for (const Precision precision : kPrecisions) {
        if (name == nameOf(precision) || (!precision.isFp8() && name == infoOf(precision.dtype).torchName))
            return precision;
    }
    return std::nullopt;
}

[[noreturn]] void throwUnsupportedDType(std::string_view name, std::string_view orElse) {
    throw Error(Code::BadUsage,
                "Unsupported output dtype '{}'. Choose fp32, fp16 or bf16 (or float32, float16, bfloat16){}.",
                name, orElse);
}

}  // namespace

std::string_view nameOf(Precision precision) {
    if (!precision.isFp8()) return nameOf(precision.dtype);
    return precision.scaling == Scaling::PerChannel ? "fp8" : "fp8-block";
}

DType parseOutputDType(std::string_view text) {
    const std::optional<Precision> precision = precisionNamed(text);
    if (!precision || precision->isFp8()) throwUnsupportedDType(text, "");
    return precision->dtype;
}

Precision parsePrecision(std::string_view text) {
    const std::optional<Precision> precision = precisionNamed(text);
    if (!precision) throwUnsupportedDType(text, ", or fp8 or fp8-block for a model folder");
    return *precision;
}

void requireOffered(Precision precision) {
    if (std::ranges::count(kPrecisions, precision) == 0) throwUnsupportedDType(nameOf(precision.dtype), "");
}

}  // namespace lens
