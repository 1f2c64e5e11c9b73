#pragma once

#include "core/formats/architectures.h"
#include "core/formats/json.h"
#include "core/transform/state_dict.h"

namespace lens {

/// What is known of the model that an export is to be, apart from the run's tensors.
struct TargetModel {
    Json config;  // the nearest config.json; null if there is none
    fs::path configFile;
    const Architecture* architecture = nullptr;  // null if the table lacks it
    CheckpointPtr base;                          // null if none was given, or its folder has no weights

    bool isDiffusers() const { return config.contains("_diffusers_version"); }

    /// The base's tensors, spelled as a run with these names spells them. Tied names that the base left out
    /// are back, with their owners' sources.
    StateDict baseSpelledLike(const std::vector<std::string>& runNames) const;
};

}  // namespace lens
