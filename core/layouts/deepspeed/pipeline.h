#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// Adds the layer files of one tensor-parallel rank, all pipeline stages', under "<layer index>.<name>".
void addLayerFiles(const ModelRank& rank, int tensorRank);

constexpr std::string_view kTiedPrefix = "tied_modules.";

/// The "<index>." or "tied_modules.<key>." at the front of a name, and what follows it.
std::string layerPrefixOf(const std::string& name);
std::string nameInLayer(const std::string& name);
std::optional<int64_t> layerIndexOf(const std::string& name);

/// The file in which that tensor-parallel rank saves a layer.
fs::path layerFileOf(const SavedRun& run, int64_t layer, int tensorRank);

/// Finds the layers' tensors that "tied_modules.<key>.<name>" may stand for: "<index>.<name>" with no master.
class TiedUses {
public:
    explicit TiedUses(const TensorTable& table) : table_(table) {}

    std::span<const Tensor* const> of(const std::string& tiedName);

private:
    const TensorTable& table_;
    std::optional<std::unordered_map<std::string, std::vector<const Tensor*>>>
        byNameInLayer_;  // made on demand
};

/// Keeps each tied module once, under the optimizer's name for it.
void foldTiedLayers(TensorTable& table);

/// Of tensors that come to share a name, the first with a master is kept, with the first 16-bit copy.
TensorTable withNewPrefixes(const TensorTable& table, const std::map<std::string, std::string>& newPrefixes);

/// Blocks the export if the pipeline stage trains or declares tensors of a layer that has no file.
void reportMissingLayers(const ModelRank& rank);

}  // namespace lens::deepspeed
