#pragma once

#include <unordered_map>

#include "core/formats/architectures.h"
#include "core/formats/class_choice.h"
#include "core/formats/json.h"
#include "core/transform/state_dict.h"

namespace lens {

/// The names of a state dict, with their shapes; a shape that is not known is empty.
using ShapesByName = std::unordered_map<std::string, Shape>;

/// What is known of the model that an export is to be, apart from the run's tensors.
struct TargetModel {
    Json config;  // the nearest config.json; null if there is none
    fs::path configFile;
    bool isConfigTheBases = false;
    ArchitecturePtr architecture;  // null if the table lacks it
    CheckpointPtr base;            // null if none was given, or its folder has no weights

    bool isDiffusers() const {
        return config.contains("_diffusers_version") || config.contains("_class_name");
    }
    bool isFromBase(const Item& item) const {
        return base && base->tensors.find(item.origin->name) == item.origin;
    }

    /// The base's tensors, spelled as a run with these names spells them. Tied names that the base left out
    /// are back, with their owners' sources.
    StateDict baseSpelledLike(const ShapesByName& run) const;

    /// The same under all their published names.
    StateDict basePublished() const;

    /// For a class that the table lacks, the base shows which modules it has. Null if there is neither.
    ArchitecturePtr architectureOrBases() const;
};

/// The tensors of any checkpoint, with the tied names that its files leave out.
StateDict weightsWithDroppedTies(const Checkpoint& checkpoint);

/// Its config.json, or null if it has none that can be read; opening has said so.
Json configOf(const Checkpoint& checkpoint);

/// A guess, for a run with no config to tell: enough to suggest a base, and to decide nothing.
bool isNamedLikeDiffusers(const Checkpoint& checkpoint);

/// The item that the class knows by that live name, in either spelling; null if there is none.
const Item* findByLiveName(const StateDict& items, const Architecture& architecture, const std::string& name);

Outline outlineOf(const StateDict& items);

}  // namespace lens
