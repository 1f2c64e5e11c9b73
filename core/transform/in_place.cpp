#include "core/transform/in_place.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

/// Under the names that the averaged module gives them. torch's AveragedModel wraps it, and counts its
/// updates.
std::vector<std::pair<std::string, const Tensor*>> tensorsOfModule(const TensorTable& tensors) {
    constexpr std::string_view kWrapper = "module.";
    const auto isCounter = [](const Tensor& tensor) { return tensor.name == "n_averaged"; };
    const bool isWrapped = std::ranges::all_of(tensors, [&](const Tensor& tensor) {
        return isCounter(tensor) || tensor.name.starts_with(kWrapper);
    });
    std::vector<std::pair<std::string, const Tensor*>> named;
    for (const Tensor& tensor : tensors) {
        if (!isCounter(tensor))
            named.emplace_back(tensor.name.substr(isWrapped ? kWrapper.size() : 0), &tensor);
    }
    return named;
}

}  // namespace

SavedModel inPlaceOfTrained(const Checkpoint& checkpoint, const SavedModel& other) {
    const SavedModel* main = checkpoint.mainModel();
    SavedModel whole =
        main != nullptr ? *main : SavedModel{.tensors = checkpoint.tensors, .ties = checkpoint.ties};
    const auto replacements = tensorsOfModule(other.tensors);
    const auto fitsUnder = [&](const std::string& prefix) {
        return std::ranges::all_of(replacements, [&](const auto& replacement) {
            const Tensor* trained = whole.tensors.find(prefix + replacement.first);
            return trained != nullptr && trained->weights().shape() == replacement.second->weights().shape();
        });
    };

    std::vector<std::string> prefixes;
    for (const Tensor& tensor : whole.tensors) {
        if (replacements.empty() || !('.' + tensor.name).ends_with('.' + replacements[0].first)) continue;
        std::string prefix = tensor.name.substr(0, tensor.name.size() - replacements[0].first.size());
        if (fitsUnder(prefix)) prefixes.push_back(std::move(prefix));
    }
    if (prefixes.size() != 1) {
        refuseIncomplete(other.findings);  // the likelier cause
        throw Error(Code::UnclearModel,
                    "{} fits {} of the trained model{}, so it cannot take the trained weights' place. "
                    "Export it as a state dict.",
                    other.name, prefixes.empty() ? "no part" : "several parts",
                    prefixes.empty() ? "" : " (" + listNames(prefixes) + ')');
    }

    for (const auto& [name, replacement] : replacements) {
        const Tensor& trained = *whole.tensors.find(prefixes[0] + name);
        Tensor& owner = *whole.tensors.find(trained.isAlias() ? trained.owner : trained.name);
        owner = {.name = owner.name, .kind = owner.kind, .states = replacement->states};
    }
    for (Tensor& tensor : whole.tensors) {
        if (tensor.isAlias()) tensor.states = whole.tensors.find(tensor.owner)->states;
    }
    append(whole.findings, other.findings);
    return whole;
}

}  // namespace lens
