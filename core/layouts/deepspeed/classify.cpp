#include "core/layouts/deepspeed/classify.h"

#include <string_view>
#include <unordered_set>

namespace lens::deepspeed {

void classify(const std::vector<ModelRank>& pipelineStages, bool mastersAreNamed) {
    std::unordered_set<std::string_view> buffers;
    std::unordered_set<std::string_view> frozen;
    for (const ModelRank& rank : pipelineStages) {
        buffers.insert(rank.model.bufferNames.begin(), rank.model.bufferNames.end());
        for (const NamedShape& member : rank.model.frozenShapes) frozen.insert(member.name);
    }
    const ModelRank& first = pipelineStages.front();
    for (Tensor& tensor : first.table) {
        const bool hasData = tensor.states[State::Weights] != nullptr;
        if (frozen.contains(tensor.name)) {
            tensor.kind = TensorKind::Frozen;
        } else if (tensor.group >= 0 || !hasData) {
            tensor.kind = TensorKind::Parameter;
        } else if (buffers.contains(tensor.name) || isExtraStateName(tensor.name) ||
                   !isFloating(tensor.weights().dtype())) {
            tensor.kind = TensorKind::Buffer;
        } else if (mastersAreNamed && !first.model.listsFrozen) {
            // With no list of buffers it may be either, and an export never leaves a buffer out as frozen.
            tensor.kind = first.model.listsBuffers ? TensorKind::Frozen : TensorKind::Buffer;
        }
    }
}

}  // namespace lens::deepspeed
