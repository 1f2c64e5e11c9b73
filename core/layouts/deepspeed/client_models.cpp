#include "core/layouts/deepspeed/client_models.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/layouts/saved_models.h"

namespace lens::deepspeed {
namespace {

/// Under ZeRO-3 a parameter is empty, or a flat stripe, unless its user gathered it.
bool isUngathered(const SavedModel& model) {
    const auto isEmpty = [](const Tensor& tensor) { return tensor.weights().shape() == Shape{0}; };
    const auto isFlat = [](const Tensor& tensor) { return tensor.weights().shape().size() < 2; };
    return std::ranges::any_of(model.tensors, isEmpty) || std::ranges::all_of(model.tensors, isFlat);
}

/// Empty if the model may be whole.
std::string_view whyOnlyAShare(const SavedModel& model, const SavedRun& run) {
    if (run.facts.zeroStage == 3 && isUngathered(model))
        return "it was not gathered from ZeRO-3's ranks before it was saved";
    if (run.grid.models.size() > 1) return "the model is split over tensor-parallel ranks or pipeline stages";
    if (!run.grid.first().expertCounts.empty() && run.facts.grid.data > 1)
        return "the model's experts may be spread over the ranks";
    return {};
}

}  // namespace

std::vector<SavedModel> modelsInClientState(Reading& reading, const SavedRun& run,
                                            const TensorTable& weights) {
    const ModelFile& file = run.grid.first();
    std::vector<SavedModel> models = file.savedModels;
    nameListedWeights(models, weights);
    for (SavedModel& model : models) {
        const std::string_view cause = whyOnlyAShare(model, run);
        if (cause.empty()) continue;
        const std::string message = fmt::format(
            "{} in {} is one rank's share of a model: {}. Load the checkpoint in its trainer, and save "
            "those weights whole.",
            model.name, file.path.string(), cause);
        model.findings = {Finding(Code::OneSlice, message, file.path).withRemedy(Remedy::AllowDamage)};
    }
    if (!models.empty()) {
        const std::string message = fmt::format(
            "The client state holds further weights, which a state dict of the model leaves out: {}.",
            listNames(namesOfOtherModels(models)));
        reading.report({Code::OtherModels, message, file.path});
    }
    return models;
}

}  // namespace lens::deepspeed
