#include "core/layouts/torch/saved_state.h"

#include <cmath>

#include "core/base/error.h"
#include "core/model/value_reader.h"

namespace lens::torch {

bool isNamedLikeAParameter(std::string_view name) {
    return name.ends_with("weight") || name.ends_with(".bias") || name == "bias";
}

Json Entry::value() const {
    try {
        if (readValue) return readValue();
        if (!tensor || tensor->count() != 1 || tensor->dtype() == DType::F4x2) return nullptr;
        const double number = ValueReader().values<double>(*tensor, tensor->whole())[0];
        constexpr double kLargestExact = 1e15;
        const bool isWhole = std::abs(number) < kLargestExact && number == std::floor(number);
        return isWhole ? Json(static_cast<int64_t>(number)) : Json(number);
    } catch (const Error&) {
        return nullptr;
    }
}

}  // namespace lens::torch
