#include "core/service/local/describe.h"

#include <algorithm>

#include "core/export/adapter.h"
#include "core/transform/lora_names.h"
#include "core/transform/model_choice.h"
#include "core/transform/target_model.h"

namespace lens {
namespace {

bool hasMaster(const Tensor& tensor) {
    return tensor.group >= 0 && tensor.states[State::Weights] != tensor.states[State::Module];
}

bool hasDataOfItsOwn(const Tensor& tensor, State state) {
    return state == State::Module ? tensor.hasSeparateModuleCopy() : tensor.states[state] != nullptr;
}

Totals totalsOf(const Checkpoint& checkpoint) {
    Totals totals{.tensors = static_cast<int64_t>(checkpoint.tensors.size()),
                  .groupElements = std::vector<int64_t>(checkpoint.groups.size())};
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias()) continue;
        const Source& weights = tensor.weights();
        if (tensor.kind != TensorKind::Buffer) totals.parameters += weights.count();
        if (tensor.group >= 0) totals.groupElements[tensor.group] += weights.count();
        if (hasMaster(tensor)) totals.masterDType = weights.dtype();
        totals.weightBytes += weights.bytes();
        for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
            if (tensor.states[moment]) totals.momentBytes += tensor.states[moment]->bytes();
        }
    }
    for (const CheckpointFile& file : checkpoint.files) {
        totals.diskBytes += file.bytes;
        if (file.isUnreadOptimizer) totals.momentBytes += file.bytes;
    }
    return totals;
}

ExportChoices choicesFor(const Checkpoint& checkpoint) {
    const auto any = [&checkpoint](auto isSo) { return std::ranges::any_of(checkpoint.tensors, isSo); };
    ExportChoices choices{
        .hasModelConfig = checkpoint.hasModelConfig,
        .hasLora = hasLora(checkpoint),
        .hasLoraBase = any([](const Tensor& tensor) {
            return tensor.name.ends_with(".base_layer.weight") && !tensor.quantized;
        }),
        .hasAdapterConfig = hasAdapterConfig(checkpoint),
        .hasFrozen = any([](const Tensor& tensor) { return tensor.kind == TensorKind::Frozen; }),
        .hasTies = !checkpoint.ties.empty(),
        .isLightning = checkpoint.facts.isLightning,
        .looksLikeDiffusers = isNamedLikeDiffusers(checkpoint)};
    for (const State state : kStates) {
        const auto hasIt = [state](const Tensor& tensor) { return hasDataOfItsOwn(tensor, state); };
        if (state == State::Weights || any(hasIt)) choices.states.push_back(state);
    }
    choices.models = modelsIn(checkpoint);
    return choices;
}

}  // namespace

CheckpointInfo describe(const Checkpoint& checkpoint, CheckpointId id, const OpenOptions& options) {
    return {.id = id,
            .openedWith = options,
            .location = checkpoint.location,
            .facts = checkpoint.facts,
            .totals = totalsOf(checkpoint),
            .choices = choicesFor(checkpoint),
            .groups = checkpoint.groups,
            .files = checkpoint.files,
            .absentFiles = checkpoint.absentFiles,
            .findings = checkpoint.findings};
}

TensorInfo describe(const Tensor& tensor) {
    TensorInfo info{.name = tensor.name,
                    .owner = tensor.owner,
                    .shape = tensor.weights().shape(),
                    .kind = tensor.kind,
                    .group = tensor.group,
                    .isMaster = hasMaster(tensor),
                    .isQuantized = tensor.quantized};
    for (const State state : kStates) {
        if (!hasDataOfItsOwn(tensor, state)) continue;
        const Source& source = *tensor.states[state];
        info.states[static_cast<size_t>(state)] = {source.dtype(), source.firstLoss() != nullptr};
    }
    return info;
}

}  // namespace lens
