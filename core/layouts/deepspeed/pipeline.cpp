// A pipeline saves each layer in a file of its own, known by its index. A tied module is saved by every layer
// that uses it, while the optimizer has it once, under a key. Nothing links the two:
//
//     layer files:   0.weight   1.weight   2.weight        optimizer:   tied_modules.embed.weight   1.weight
//
// Layers 0 and 2 have no master, and their values are what the tied master rounds to. So both are folded into
// tied_modules.embed, along with any buffers that they have.

#include "core/layouts/deepspeed/pipeline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/deepspeed/likeness.h"

namespace lens::deepspeed {
namespace {

/// If no values match, the first of the right shape stands in; the export's proof then fails, and says so.
std::vector<std::string> usesOfTied(TiedUses& possible, const Tensor& tied) {
    std::vector<std::string> ofSameShape;
    std::vector<std::string> ofSameValues;
    for (const Tensor* use : possible.of(tied.name)) {
        if (use->weights().shape() != tied.weights().shape()) continue;
        ofSameShape.push_back(use->name);
        if (seemsRoundedFrom(tied.weights(), use->weights())) ofSameValues.push_back(use->name);
    }
    if (ofSameValues.empty() && !ofSameShape.empty()) return {ofSameShape.front()};
    return ofSameValues;
}

}  // namespace

std::string layerPrefixOf(const std::string& name) {
    return name.substr(0, name.find('.', name.starts_with(kTiedPrefix) ? kTiedPrefix.size() : 0) + 1);
}

std::string nameInLayer(const std::string& name) {
    return name.substr(layerPrefixOf(name).size());
}

std::optional<int64_t> layerIndexOf(const std::string& name) {
    return parseDigits(name.substr(0, name.find('.')));
}

fs::path layerFileOf(const SavedRun& run, int64_t layer, int tensorRank) {
    const RankFile file{.role = RankFile::Role::Layer,
                        .modelRank = run.grid.tensorRanks > 1 ? tensorRank : -1,
                        .layer = static_cast<int>(layer)};
    return run.files.folder / fileNameOf(file);
}

TensorTable withNewPrefixes(const TensorTable& table, const std::map<std::string, std::string>& newPrefixes) {
    TensorTable folded;
    for (Tensor tensor : table) {
        const auto renamed = newPrefixes.find(layerPrefixOf(tensor.name));
        if (renamed != newPrefixes.end()) tensor.name = renamed->second + nameInLayer(tensor.name);
        Tensor& kept = folded[tensor.name];
        SourcePtr firstCopy =
            kept.states[State::Module] ? kept.states[State::Module] : tensor.states[State::Module];
        if (!kept.states[State::Weights] || (kept.group < 0 && tensor.group >= 0)) kept = std::move(tensor);
        kept.states[State::Module] = std::move(firstCopy);
    }
    return folded;
}

void addLayerFiles(const ModelRank& rank, int tensorRank) {
    for (const RankFile& file : rank.run.files.with(RankFile::Role::Layer, tensorRank)) {
        rank.reading.job().throwIfCancelled();
        rank.reading.list(file.listed());
        try {
            const TorchArchive archive = openRankFile(rank.reading, file);
            const std::string prefix = fmt::format("{}.", file.layer);
            rank.addModuleTensors(findTensors(archive, archive.root()), file.path, prefix);
        } catch (const Error& error) {
            rank.reading.report(damageIn(file.path, error));
        }
    }
}

std::span<const Tensor* const> TiedUses::of(const std::string& tiedName) {
    if (!tiedName.starts_with(kTiedPrefix)) return {};
    if (!byNameInLayer_) {
        byNameInLayer_.emplace();
        for (const Tensor& tensor : table_) {
            const bool isCopyOnly = tensor.group < 0 && tensor.states[State::Module];
            if (isCopyOnly && layerIndexOf(tensor.name))
                (*byNameInLayer_)[nameInLayer(tensor.name)].push_back(&tensor);
        }
    }
    return (*byNameInLayer_)[nameInLayer(tiedName)];
}

void foldTiedLayers(TensorTable& table) {
    std::map<std::string, std::string> newPrefixes;
    TiedUses possible(table);
    for (Tensor& tied : table) {
        if (tied.states[State::Module] || !tied.states[State::Weights]) continue;
        for (const std::string& use : usesOfTied(possible, tied)) {
            tied.inferred = true;
            newPrefixes.emplace(layerPrefixOf(use), layerPrefixOf(tied.name));
        }
    }
    // A layer with masters of its own only happens to hold equal values, as fresh norms do.
    for (const Tensor& tensor : table) {
        if (tensor.group >= 0) newPrefixes.erase(layerPrefixOf(tensor.name));
    }
    if (!newPrefixes.empty()) table = withNewPrefixes(table, newPrefixes);
}

void reportMissingLayers(const ModelRank& rank) {
    const int tensorRank = rank.number % rank.run.grid.tensorRanks;
    std::set<int64_t> present;
    for (const RankFile& file : rank.run.files.with(RankFile::Role::Layer, tensorRank))
        present.insert(file.layer);
    std::vector<std::string> names = rank.model.bufferNames;
    for (const NamedShapes& group : rank.model.flatGroups) {
        for (const NamedShape& member : group) names.push_back(member.name);
    }
    std::map<int64_t, std::vector<std::string>> absent;
    for (const std::string& name : names) {
        const auto layer = layerIndexOf(name);
        if (layer && !present.contains(*layer)) absent[*layer].push_back(name);
    }
    for (auto& [layer, tensors] : absent) {
        const fs::path file = layerFileOf(rank.run, layer, tensorRank);
        const std::string message = fmt::format(
            "{} is missing, and with it any buffers and frozen weights of layer {}. Copy it there.",
            file.string(), layer);
        rank.reading.report({Code::MissingLayer, message, file, std::move(tensors)});
    }
}

}  // namespace lens::deepspeed
