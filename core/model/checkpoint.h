#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/finding.h"
#include "core/model/tensor.h"

namespace lens {

/// Where a checkpoint lies.
struct Location {
    struct Step {
        std::string label;
        fs::path path;
    };

    bool isDeepSpeed = false;
    fs::path path;            // the tag folder; or the weights file or its index
    fs::path folder;          // where a config.json would be
    fs::path runFolder;       // the folder of a Trainer's checkpoint-N folders, if there is one
    std::vector<Step> steps;  // this one and its siblings, oldest first

    /// "checkpoint-2000 / global_step2000".
    std::string title() const;
    /// Where configs and tokenizers may be, nearest first.
    std::vector<fs::path> sideFolders() const;
    /// Empty if no side folder has it.
    fs::path findSideFile(std::string_view name) const;
};

/// One of the optimizer's parameter groups.
struct Group {
    int index = 0;
    std::string name;
    std::optional<double> learningRate;
    std::optional<double> weightDecay;

    /// "lr 0.0001, decay 0.1".
    std::string settings() const;
    bool operator==(const Group&) const = default;
};

struct ParallelGrid {
    int data = 1;
    int tensor = 1;
    int pipeline = 1;
    int expert = 1;  // divides `data`

    int worldSize() const { return data * tensor * pipeline; }
};

/// A claim that two names are one tensor, and who makes it.
struct Tie {
    std::string alias;  // absent from the tensors if an export dropped it
    std::string owner;
    bool inSharedParams = false;
    bool inOneStorage = false;
    std::optional<bool> inConfig;  // `tie_word_embeddings`, if this is the head and config.json has that key
};

struct CheckpointFile {
    fs::path path;
    std::string role;  // "optimizer shard"
    int64_t bytes = 0;
    int rank = -1;                    // data-parallel
    int modelRank = -1;               // pipeline and tensor-parallel
    bool isRaw = false;               // bare numbers with no container
    std::vector<int64_t> flatGroups;  // the element counts of the master shards that it holds

    /// "rank 3", or the file's name.
    std::string holder() const;
};

/// All that is known without reading weights. Immutable once opened, and so shared freely between threads.
struct Checkpoint {
    Location location;
    std::string layout;  // "ZeRO stage 3", "safetensors"
    std::optional<int> stage;
    ParallelGrid grid;
    std::optional<int64_t> step;
    std::string version;
    std::optional<DType> precision;  // of training
    std::string configJson;
    std::string clientStateJson;
    bool hasModelConfig = false;  // a config.json lies beside it

    std::vector<Group> groups;
    TensorTable tensors;
    std::vector<Tie> ties;
    std::vector<CheckpointFile> files;
    std::vector<InputFilePtr> inputs;
    Findings findings;
};
using CheckpointPtr = std::shared_ptr<const Checkpoint>;

}  // namespace lens
