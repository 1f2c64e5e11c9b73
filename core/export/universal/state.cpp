// DeepSpeed's loader checks next to nothing: a parameter that lacks a file keeps its random start, and a
// short list of groups leaves the rest unloaded. So whatever is not certain is refused here.

#include "core/export/universal/state.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/universal_layout.h"

namespace lens {
namespace {

constexpr std::string_view kResumeAfresh = "Export its weights, and resume with a fresh optimizer.";

[[noreturn]] void refuseToResume(const Checkpoint& checkpoint, std::string_view fault,
                                 std::vector<std::string> tensors = {}) {
    throw Error(Code::CannotResume, "{} {}. {}", checkpoint.location.path.string(), fault, kResumeAfresh)
        .onTensors(std::move(tensors));
}

std::vector<const Tensor*> trainedTensorsOf(const Checkpoint& checkpoint) {
    std::vector<const Tensor*> trained;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (hasUniversalFolder(tensor)) trained.push_back(&tensor);
    }
    return trained;
}

void requireBothMoments(const Checkpoint& checkpoint, const std::vector<const Tensor*>& trained) {
    std::vector<std::string> lacking;
    for (const Tensor* tensor : trained) {
        if (tensor->states[State::ExpAvg] && tensor->states[State::ExpAvgSq]) continue;
        if (const Loss* cause = tensor->weights().firstLoss()) throw Error(*cause);
        lacking.push_back(tensor->name);
    }
    if (lacking.size() == trained.size()) {
        refuseToResume(
            checkpoint,
            "lacks Adam's two moments, exp_avg and exp_avg_sq: it was saved before the first step, "
            "without optimizer state that names its tensors, or by another optimizer");
    }
    if (!lacking.empty())
        refuseToResume(checkpoint, fmt::format("lacks a moment of Adam for {}", listNames(lacking, 3)),
                       lacking);
}

void requireFitForFiles(const Checkpoint& checkpoint, const Tensor& tensor) {
    if (!isUniversalFolderName(tensor.name)) {
        throw Error(
            Code::FormatCannotHold,
            "A universal checkpoint has a folder for each parameter, and '{}' is no name for one. Rename "
            "the parameter, or export the weights.",
            tensor.name)
            .onTensors({tensor.name});
    }
    for (const State state : kOptimizerStates) {
        const DType dtype = tensor.states[state]->dtype();
        if (isWideFloat(dtype) && sizeOf(dtype) <= sizeOf(DType::F32)) continue;
        refuseToResume(checkpoint,
                       fmt::format("has the {} of {} in {}, and ZeRO keeps fp32", nameOf(state), tensor.name,
                                   nameOf(dtype)),
                       {tensor.name});
    }
}

void requirePlainAdam(const Checkpoint& checkpoint, const AdamRecord& adam) {
    if (!adam.otherStates.empty()) {
        refuseToResume(checkpoint,
                       fmt::format("has optimizer state that a universal checkpoint would lose: {}",
                                   listNames({adam.otherStates.begin(), adam.otherStates.end()})));
    }
    if (adam.steps.empty() || !std::isfinite(*adam.steps.begin()))
        refuseToResume(checkpoint, "does not record how many steps Adam has taken");
    if (adam.steps.size() > 1) {
        refuseToResume(
            checkpoint,
            fmt::format(
                "has parameters that Adam stepped from {} to {} times, and ZeRO keeps one count for all",
                *adam.steps.begin(), *adam.steps.rbegin()));
    }
}

/// An elastic checkpoint has groups, but no settings.
void addGroups(const Checkpoint& checkpoint, UniversalState& state) {
    std::map<int, Json> groups = state.adam.groups;
    for (const Group& group : checkpoint.groups) groups.try_emplace(group.index, Json::object());
    for (const auto& [index, settings] : groups) state.settings.push_back(settings);
    for (const Group& group : checkpoint.groups)
        state.placesOfGroups.push_back(
            static_cast<int>(std::distance(groups.begin(), groups.find(group.index))));
}

/// The Trainer finds only a tag that starts with global_step. accelerate and Lightning ask for their own by
/// name.
std::string universalTagFor(const Checkpoint& checkpoint, int64_t step) {
    static const RE2 kFixed(R"(pytorch_model(_\d+)?|checkpoint)");
    std::string own = checkpoint.location.path.filename();
    if (checkpoint.facts.knowsTraining() && RE2::FullMatch(own, kFixed)) return own;
    return fmt::format("global_step{}_universal", step);
}

}  // namespace

std::shared_ptr<const UniversalState> readUniversalState(const Checkpoint& checkpoint) {
    const std::vector<const Tensor*> trained = trainedTensorsOf(checkpoint);
    UniversalState state{.adam = checkpoint.readAdamRecord ? checkpoint.readAdamRecord() : AdamRecord()};
    if (holds(checkpoint.findings, Code::UnmatchedMasters) ||
        state.adam.unnamedStates.value_or(0) > std::ssize(trained))
        refuseToResume(checkpoint,
                       "has optimizer state that cannot be matched to its parameters for certain");
    requireBothMoments(checkpoint, trained);
    for (const Tensor* tensor : trained) requireFitForFiles(checkpoint, *tensor);
    requirePlainAdam(checkpoint, state.adam);

    addGroups(checkpoint, state);
    const int64_t runStep = checkpoint.facts.step.value_or(std::llround(state.step()));
    state.tag = universalTagFor(checkpoint, runStep);
    state.modelFile = copyModelFile(checkpoint, runStep);
    return std::make_shared<const UniversalState>(std::move(state));
}

Draft draftUniversal(const ExportInputs& inputs, const ExportOptions& options) {
    const Checkpoint& checkpoint = *inputs.checkpoint;
    Draft draft{.history = {"take all that resuming needs"}};
    for (const Tensor* tensor : trainedTensorsOf(checkpoint)) {
        for (const State state : kOptimizerStates) {
            const std::string name =
                state == State::Weights ? tensor->name : fmt::format("{}:{}", tensor->name, nameOf(state));
            draft.items.push_back({name, tensor->states[state], tensor});
        }
    }
    const auto addAsSaved = [&draft](const Tensor& tensor) {
        draft.items.push_back(
            {tensor.name, tensor.states[State::Weights], &tensor, tensor.weights().dtype()});
    };
    for (const Tensor& tensor : checkpoint.tensors) {
        const bool isLeftOut = options.names.excludeFrozen && tensor.kind == TensorKind::Frozen;
        if (tensor.group < 0 && !isLeftOut) addAsSaved(tensor);
    }
    for (const Tensor& storage : inputs.universal->modelFile.storages) addAsSaved(storage);
    return draft;
}

}  // namespace lens
