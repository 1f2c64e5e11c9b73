#include "core/layouts/deepspeed/split_model.h"

#include <string_view>

#include "core/base/error.h"

namespace lens::deepspeed {

Slices SplitModel::slicesOf(const std::string& name) const {
    const auto slicesOfState = [&](State state) {
        Slices slices;
        for (const TensorTable& rank : ranks) {
            const Tensor* tensor = rank.find(name);
            if (tensor == nullptr || !tensor->states[state]) return Slices{};
            slices.push_back(tensor->states[state]);
        }
        return slices;
    };
    Slices masters = slicesOfState(State::Weights);
    return !masters.empty() && masters[0] == masters[1] ? slicesOfState(State::Module) : masters;
}

int64_t totalAlong(const Slices& slices, size_t axis) {
    int64_t total = 0;
    for (const SourcePtr& one : slices) total += axis < one->shape().size() ? one->shape()[axis] : 0;
    return total;
}

std::string weightOfBias(const std::string& name) {
    constexpr std::string_view kBias = ".bias";
    return name.ends_with(kBias) ? name.substr(0, name.size() - kBias.size()) + ".weight" : "";
}

std::string siblingWeight(const std::string& name, std::string_view module) {
    const std::string ownModule = name.substr(0, name.rfind('.'));
    return fmt::format("{}{}.weight", ownModule.substr(0, ownModule.rfind('.') + 1), module);
}

}  // namespace lens::deepspeed
