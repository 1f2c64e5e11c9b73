#include "core/values/tensor_info.h"

namespace lens {

std::string_view nameOf(TensorKind kind) {
    constexpr std::array<std::string_view, 3> kNames{"parameter", "frozen", "buffer"};
    return kNames[static_cast<size_t>(kind)];
}

std::string_view nameOf(State state) {
    constexpr std::array<std::string_view, 4> kNames{"weights", "module", "exp_avg", "exp_avg_sq"};
    return kNames[static_cast<size_t>(state)];
}

TensorForm TensorInfo::formOf(State state) const {
    const SavedState& saved = states[static_cast<size_t>(state)].value();
    return {shape, saved.dtype, saved.isLost};
}

std::vector<std::string> TensorInfo::marksWith(const std::string& tied) const {
    std::vector<std::string> marks;
    if (isLost()) marks.emplace_back("lost");
    if (isAlias()) marks.push_back(tied);
    if (kind != TensorKind::Parameter) marks.emplace_back(nameOf(kind));
    if (name.find(".lora_") != std::string::npos) marks.emplace_back("LoRA");
    if (isQuantized) marks.emplace_back("quantized");
    return marks;
}

}  // namespace lens
