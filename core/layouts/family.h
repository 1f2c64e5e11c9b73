#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/layouts/reading.h"
#include "core/model/checkpoint.h"

namespace lens {

/// What a family makes of a path.
struct Match {
    fs::path save;      // the step's folder, or the file, to be read; empty if the path is not this family's
    Findings findings;  // of a choice that the user might not expect, such as to leave the path to another
    /// A sign of this family that leads nowhere, such as a `latest` whose folder is gone. It is thrown if
    /// nothing else is found there.
    std::optional<Finding> deadEnd;
};

/// What a reader works out; the rest it leaves with the Reading.
struct Contents {
    RunFacts facts;
    TensorTable tensors;
    std::vector<Tie> ties;
    std::vector<SavedModel> savedModels;
    std::string modelName;
    std::vector<fs::path> otherSaves;  // of further models of this step, to be opened as saved models
    InputFilePtr clientStateFile;
    ReadAdamRecord readAdamRecord;
};

/// One family of checkpoints. Each has a folder here, and none includes another.
struct Family {
    /// Given any file or folder that exists. Throws if it is this family's, but unclear what to open.
    Match (*recognise)(const fs::path& path);
    /// Whether a folder is one step of a run, which is all that listing steps and choosing a tag need. Never
    /// throws. Null for a family whose saves are files.
    bool (*isStep)(const fs::path& folder);
    /// Damage becomes findings; it throws only if nothing can be listed.
    Contents (*read)(Reading& reading, const Location& location, const OpenOptions& options);
    /// For trainers that keep their steps or configs otherwise than steps.h describes. May be null.
    void (*completeLocation)(Location& location) = nullptr;
    /// Whether a run's steps are opened in place of the whole weights that lie beside them.
    bool outranksWeights = false;
};

/// In the order in which they are asked.
std::span<const Family> families();

/// Null if the folder is no step.
const Family* familyOfStep(const fs::path& folder);
bool isStepOfAnyFamily(const fs::path& folder);

}  // namespace lens
