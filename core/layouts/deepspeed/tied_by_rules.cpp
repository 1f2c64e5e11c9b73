#include "core/layouts/deepspeed/tied_by_rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/layouts/deepspeed/likeness.h"
#include "core/layouts/deepspeed/pipeline.h"

namespace lens::deepspeed {
namespace {

/// The patterns that spell out a "tied_modules.<key>.", by that prefix.
std::map<std::string, std::vector<std::string>> patternsByTiedPrefix(
    const std::vector<std::string>& patterns) {
    std::map<std::string, std::vector<std::string>> found;
    for (const std::string& pattern : patterns) {
        const std::string plain = replaceAll(pattern, "\\", "");
        const size_t start = plain.find(kTiedPrefix);
        if (start != std::string::npos) found[layerPrefixOf(plain.substr(start) + '.')].push_back(pattern);
    }
    return found;
}

/// The prefixes of the layers in which the patterns would match a tensor, if the layer had the tied prefix.
std::set<std::string> layersMeantBy(const TensorTable& table, const std::string& tiedPrefix,
                                    const Patterns& patterns) {
    std::set<std::string> layers;
    for (const Tensor& tensor : table) {
        if (layerIndexOf(tensor.name) && patterns.matches(tiedPrefix + nameInLayer(tensor.name))) {
            layers.insert(layerPrefixOf(tensor.name));
        }
    }
    return layers;
}

/// Pipeline stages keep only the declared weights of a tied module equal, so one such weight is enough.
bool areUsesOfOneModule(const TensorTable& table, const std::set<std::string>& layers) {
    const std::string& first = *layers.begin();
    std::set<std::string> proven{first};
    for (const Tensor& tensor : table) {
        if (!layers.contains(layerPrefixOf(tensor.name))) continue;
        const Tensor* inFirst = table.find(first + nameInLayer(tensor.name));
        if (inFirst == nullptr) return false;
        if (inFirst == &tensor) continue;
        const SourcePtr& weights = tensor.states[State::Weights];
        if (seemEqual(weights, inFirst->states[State::Weights]) && !isFeatureless(weights)) {
            proven.insert(layerPrefixOf(tensor.name));
        }
    }
    return proven == layers;
}

}  // namespace

void nameTiedLayers(SplitModel& model, const std::vector<std::string>& patterns) {
    const TensorTable& table = model.ranks[0];
    const auto hasTiedName = [](const Tensor& tensor) { return tensor.name.starts_with(kTiedPrefix); };
    const bool optimizerHasNames = model.run.isUniversal || model.run.files.has(RankFile::Role::Optimizer);
    if (optimizerHasNames || std::ranges::any_of(table, hasTiedName)) return;

    std::map<std::string, std::string> newPrefixes;
    for (const auto& [tiedPrefix, itsPatterns] : patternsByTiedPrefix(patterns)) {
        const std::set<std::string> layers = layersMeantBy(table, tiedPrefix, Patterns(itsPatterns));
        bool isClear = layers.empty() || areUsesOfOneModule(table, layers);
        for (const std::string& layer : layers)
            isClear = newPrefixes.emplace(layer, tiedPrefix).second && isClear;
        if (isClear) continue;
        throw Error(
            Code::BadRules,
            "The tensor-parallel rules for {} name {}*, but at stage 0 no file says which layer that is, "
            "and several fit. Give rules that name each layer by its index.",
            model.run.files.folder.string(), tiedPrefix)
            .inFile(model.run.files.folder);
    }
    if (newPrefixes.empty()) return;
    for (TensorTable& rank : model.ranks) rank = withNewPrefixes(rank, newPrefixes);
}

}  // namespace lens::deepspeed
