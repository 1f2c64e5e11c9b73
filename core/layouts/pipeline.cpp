#include "core/layouts/pipeline.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

constexpr std::string_view kTiedPrefix = "tied_modules.";

/// The length of "<index>." or "tied_modules.<key>." at the front of a name.
size_t layerPrefixLength(const std::string& name) {
    return name.find('.', name.starts_with(kTiedPrefix) ? kTiedPrefix.size() : 0) + 1;
}

std::optional<int64_t> layerIndexOf(const std::string& name) {
    return parseDigits(name.substr(0, name.find('.')));
}

}  // namespace

void addLayerFiles(const ModelPart& part, int tensorRank) {
    for (const RankFile& file : part.files.with(RankFile::Role::Layer, tensorRank)) {
        part.reading.job().throwIfCancelled();
        part.reading.list(file.listed());
        try {
            const TorchArchive archive(part.reading.open(file.path));
            part.addModuleTensors(findTensors(archive, archive.root()), file.path,
                                  fmt::format("{}.", file.layer));
        } catch (const Error& error) {
            part.reading.blockExport("damaged-file", error.what(), {}, file.path);
        }
    }
}

std::vector<std::string> possibleUsesOfTied(const TensorTable& table, const std::string& tiedName) {
    std::vector<std::string> uses;
    if (!tiedName.starts_with(kTiedPrefix)) return uses;
    const std::string inLayer = tiedName.substr(layerPrefixLength(tiedName));
    for (const Tensor& tensor : table) {
        if (tensor.group < 0 && tensor.states[State::Module] && layerIndexOf(tensor.name) &&
            tensor.name.substr(layerPrefixLength(tensor.name)) == inLayer) {
            uses.push_back(tensor.name);
        }
    }
    return uses;
}

void foldTiedLayers(TensorTable& table) {
    std::map<std::string, std::string> newPrefixes;
    for (Tensor& tied : table) {
        if (tied.states[State::Module] || !tied.states[State::Weights]) continue;
        std::vector<std::string> uses = possibleUsesOfTied(table, tied.name);
        std::erase_if(uses, [&](const std::string& use) {
            return table.find(use)->weights().shape() != tied.weights().shape();
        });
        if (uses.empty()) continue;

        std::vector<std::string> matching;
        std::ranges::copy_if(uses, std::back_inserter(matching), [&](const std::string& use) {
            const Source& copy = table.find(use)->weights();
            return tied.weights().firstLoss() == nullptr && isCastTarget(copy.dtype()) &&
                   sampleOf(tied.weights(), copy.dtype()) == sampleOf(copy, copy.dtype());
        });
        tied.inferred = true;  // if nothing matched, the export's proof fails and says so
        if (matching.empty()) matching.push_back(uses[0]);
        for (const std::string& use : matching) {
            newPrefixes.emplace(use.substr(0, layerPrefixLength(use)),
                                tied.name.substr(0, layerPrefixLength(tied.name)));
        }
    }
    // A layer with masters of its own only happens to hold equal values, as fresh norms do.
    for (const Tensor& tensor : table) {
        if (tensor.group >= 0) newPrefixes.erase(tensor.name.substr(0, layerPrefixLength(tensor.name)));
    }
    if (newPrefixes.empty()) return;

    TensorTable folded;
    for (const Tensor& tensor : table) {
        const size_t prefixLength = layerPrefixLength(tensor.name);
        const auto renamed = newPrefixes.find(tensor.name.substr(0, prefixLength));
        const std::string name =
            renamed == newPrefixes.end() ? tensor.name : renamed->second + tensor.name.substr(prefixLength);
        Tensor& kept = folded[name];
        const SourcePtr firstCopy =
            kept.states[State::Module] ? kept.states[State::Module] : tensor.states[State::Module];
        if (!kept.states[State::Weights] || tensor.group >= 0) kept = tensor;
        kept.name = name;
        kept.states[State::Module] = firstCopy;
    }
    table = std::move(folded);
}

void reportMissingLayers(const ModelPart& part) {
    std::set<int64_t> present;
    for (const RankFile& file : part.files.all()) {
        if (file.role == RankFile::Role::Layer) present.insert(file.layer);
    }
    std::vector<std::string> names = part.model.bufferNames.value_or(std::vector<std::string>{});
    for (const NamedShapes& group : part.model.flatGroups) {
        for (const NamedShape& member : group) names.push_back(member.name);
    }
    std::map<int64_t, std::vector<std::string>> absent;
    for (const std::string& name : names) {
        if (const auto layer = layerIndexOf(name); layer && !present.contains(*layer))
            absent[*layer].push_back(name);
    }
    for (auto& [layer, tensors] : absent) {
        const fs::path file = part.files.folder() / fmt::format("layer_{:02}-model_states.pt", layer);
        part.reading.blockExport(
            "missing-layer",
            fmt::format("{} is missing, and with it any buffers and frozen weights of layer {}. "
                        "Copy it there, or add its node's folder with --also.",
                        file.string(), layer),
            std::move(tensors), file);
    }
}

}  // namespace lens
