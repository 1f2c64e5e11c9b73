#pragma once

#include <map>

#include "core/transform/lora_config.h"
#include "core/transform/lora_names.h"
#include "core/transform/state_dict.h"

namespace lens {

struct LoraItem {
    /// Only a trainer's own files record this for every tensor.
    enum class Training { Frozen, Trained, Unknown };

    Item item;
    LoraName name;
    Training training = Training::Unknown;
};

/// Throws if the names are of several adapters, or of an unknown variant.
std::vector<LoraItem> parseLoraNames(const StateDict& live);

/// Whether the names lack the adapter's own, which only a live model has.
bool isSavedAdapter(const std::vector<LoraItem>& run);

/// The parsed names with all that the config tells of them, and after them the tensors that were saved beside
/// it.
std::vector<LoraItem> readLoraRun(const StateDict& live, const LoraConfig& config);

/// The two matrices of one adapted module.
struct LoraFactors {
    std::string module;
    SourcePtr a;  // rank x inputs
    SourcePtr b;  // outputs x rank
    bool isEmbedding = false;
    std::vector<const Tensor*> origins;

    int64_t rank() const { return a->shape()[0]; }
};

/// Throws unless every wrapper has both.
std::map<std::string, LoraFactors> factorsByWrapper(const std::vector<LoraItem>& run);

/// Throws unless they have the ranks that the config gives them.
void requireRanks(const std::map<std::string, LoraFactors>& factors, const LoraConfig& config);

/// The rows that were trained of one embedding or head.
struct TrainedTokens {
    const LoraItem* entry = nullptr;
    std::vector<int64_t> indices;
    bool isInput = false;       // of the input embedding, which hands them on to all that is tied to it
    bool followsInput = false;  // handed on, and so not saved
};

/// The input embedding's first. Throws if they do not fit the config.
std::vector<TrainedTokens> trainedTokensOf(const std::vector<LoraItem>& run, const LoraConfig& config);

}  // namespace lens
