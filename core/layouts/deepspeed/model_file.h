#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/formats/json.h"
#include "core/formats/tensor_walk.h"
#include "core/formats/torch_archive.h"
#include "core/layouts/witnesses.h"
#include "core/model/checkpoint.h"

namespace lens::deepspeed {

struct NamedShape {
    std::string name;
    Shape shape;
};
using NamedShapes = std::vector<NamedShape>;

/// A `*_model_states.pt`. What a release did not save is empty.
struct ModelFile {
    /// How many steps the optimizer has taken, if it was there from the start.
    double optimizerSteps() const {
        return static_cast<double>(step.value_or(0)) - static_cast<double>(skippedSteps);
    }
    /// As it does without ZeRO.
    bool holdsOptimizer() const {
        return optimizer.contains("fp32_groups_flat") || optimizer.contains("fp32_groups") ||
               optimizer.contains("state");
    }

    InputFilePtr file;
    fs::path path;
    std::string savedName;
    Claims claims;
    FoundTensors module;
    bool moduleIsInLayerFiles = false;
    std::vector<NamedShapes> flatGroups;
    std::vector<std::string> bufferNames;
    bool listsBuffers = false;  // even if there are none
    NamedShapes frozenShapes;
    FoundTensors frozenOutsideModule;  // below stage 3, those that `state_dict()` left out or renamed
    bool listsFrozen = false;
    bool frozenEntryIsNone = false;  // at stages 2 and 3, the only sign of exclude_frozen_parameters
    std::vector<std::pair<std::string, std::string>> sharedParams;  // alias, owner
    std::vector<int> expertCounts;                                  // of each MoE layer
    Json config;
    std::string clientStateJson;          // the top-level entries that are neither tensors nor the config
    std::vector<SavedModel> savedModels;  // in the client state
    bool isLightning = false;
    std::string version;
    std::optional<int64_t> step;
    int64_t skippedSteps = 0;
    std::vector<double> scheduledRates;  // of each group, as a torch scheduler last set them
    int dataRanks = 1;
    int modelRanks = 1;
    std::optional<int> tensorRanks;

    /// Read only when needed. The archive outweighs all the rest, so it is null unless one of them is there.
    pickle::Value optimizer;
    pickle::Value joinRules;
    std::unique_ptr<const TorchArchive> archive;
};

ModelFile readModelFile(const InputFilePtr& file);

/// Whether a DeepSpeed version, such as "0.15.3+abc", is older than major.minor.patch. False if unknown.
bool isOlderThan(std::string_view version, std::array<int64_t, 3> release);

/// A count of ranks from a file, checked against the limit.
int rankCount(pickle::Value value, const TorchArchive& archive);

/// The `ds_config` of a model or optimizer file.
Json configIn(const TorchArchive& archive);

/// `zero_optimization.<key>` of a DeepSpeed config.
const Json& zeroSetting(const Json& config, std::string_view key);

}  // namespace lens::deepspeed
