// What is known of a checkpoint as a whole.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/finding.h"

namespace lens {

struct OpenOptions {
    std::string tag;
    std::vector<fs::path> alsoFolders;  // other nodes' share of the ranks
    fs::path tensorParallelRules;

    /// What holds for a whole run, and so for another of its steps or the other side of a comparison.
    OpenOptions forAnotherStep() const { return {.tensorParallelRules = tensorParallelRules}; }
    bool operator==(const OpenOptions&) const = default;
};

/// All that it takes to open a checkpoint.
struct SaveAddress {
    fs::path path;
    OpenOptions options;

    bool operator==(const SaveAddress&) const = default;
};

/// Where a checkpoint lies.
struct Location {
    struct Step {
        std::string label;
        fs::path path;
    };

    fs::path path;                      // the folder of the ranks' files; or the weights file or its index
    fs::path folder;                    // where a config.json would be
    fs::path runFolder;                 // of a Trainer's checkpoint-N or Lightning's saves, if there is one
    std::vector<fs::path> sideFolders;  // where configs and tokenizers may be, nearest first
    std::vector<Step> steps;            // this one and its siblings, oldest first
    fs::path given;                     // what the user pointed at

    /// "checkpoint-2000 / global_step2000".
    std::string title() const;
    /// "sft-run" and "checkpoint-2000"; with no folder for each step, "sft-run" and "global_step2000".
    std::string runName() const;
    std::string stepName() const;
};

struct ParallelGrid {
    int data = 1;
    int tensor = 1;
    int pipeline = 1;
    int expert = 1;  // divides `data`

    int worldSize() const { return data * tensor * pipeline; }
};

/// What the files say of the run that saved them. Outside its reader, nothing asks which family they are of.
struct RunFacts {
    std::string layout;  // "ZeRO stage 3", "safetensors"
    /// Saved by the ranks of a trainer, not as plain weights: it has ranks, and may have optimizer state.
    bool isTrainingState = false;
    /// But all that those ranks saved is their parts of a state dict. So tied names may each have their own
    /// data, and neither the kinds of parallelism nor the precision of training are known.
    bool isStateDict = false;
    bool hasOptimizer = false;  // of such a state dict
    /// If not, the grid has the fewest ranks that could have written the files.
    bool isWorldSizeRecorded = true;
    std::string mesh;              // "2 ddp × 4 fsdp"
    bool isLightning = false;      // it has what Lightning saves beside the weights
    std::optional<int> zeroStage;  // only to be shown
    ParallelGrid grid;
    std::optional<int64_t> step;
    std::string framework;  // "DeepSpeed"
    std::string version;
    std::optional<DType> precision;  // of training; where that is not known, of the weights
    std::string configJson;
    std::string clientStateJson;
    std::string modelConfigJson;  // of the config.json beside it

    /// Whether the trainer's own records are there: of its ties, its precision and its grid.
    bool knowsTraining() const { return isTrainingState && !isStateDict; }
    /// "8 ranks", "at least 8 ranks".
    std::string ranks() const;
};

/// One of the optimizer's parameter groups.
struct Group {
    int index = 0;
    std::string name;
    std::optional<double> learningRate;
    std::optional<double> weightDecay;

    /// "lr 0.0001, weight decay 0.1".
    std::string settings() const;
    bool operator==(const Group&) const = default;
};

struct CheckpointFile {
    fs::path path;
    std::string role;  // "optimizer shard"
    int64_t bytes = 0;
    int rank = -1;                    // data-parallel
    int modelRank = -1;               // pipeline and tensor-parallel
    bool isRaw = false;               // in no container that has checksums
    bool isUnreadOptimizer = false;   // its moments have no names, and so are in no tensor
    std::vector<int64_t> flatGroups;  // the element counts of the master shards that it holds

    /// "rank 3", "data rank 0, tensor rank 1", or the file's name.
    std::string holder(const ParallelGrid& grid) const;
};

}  // namespace lens
