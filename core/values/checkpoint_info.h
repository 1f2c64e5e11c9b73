#pragma once

#include "core/values/precision.h"
#include "core/values/run.h"
#include "core/values/tensor_info.h"

namespace lens {

/// How questions name a checkpoint that the service has open.
enum class CheckpointId : long long {};  // as Qt's signals cannot take an enum of long

/// A tensor's weights as an export would write them, or how that differs from them.
struct Rounding {
    Precision precision;
    bool isDifference = false;
};

struct TensorRef {
    CheckpointId checkpoint{};
    TensorKey key;
    std::optional<CheckpointId> spelledLike;  // for the second side of a diff, which has the first's names
    std::optional<Rounding> rounding;
};

/// Tied names count once.
struct Totals {
    int64_t tensors = 0;  // names, tied ones too
    int64_t parameters = 0;
    int64_t weightBytes = 0;
    int64_t momentBytes = 0;
    int64_t diskBytes = 0;
    std::vector<int64_t> groupElements;
    std::optional<DType> masterDType;

    /// 16-bit copies, replicas, padding and the files' own structure. Negative if files are missing or cut
    /// short.
    int64_t otherBytes() const { return diskBytes - weightBytes - momentBytes; }
};

/// A choice for `ExportOptions::model`.
struct ModelInfo {
    std::string name;
    int64_t tensors = 0;
    int64_t parameters = 0;
    bool isUsual = false;      // a model folder takes this one unless told otherwise
    bool isSubmodule = false;  // a part of a wrapper, and not a state dict of its own
};

/// Which of an export's options mean something for a checkpoint.
struct ExportChoices {
    bool hasModelConfig = false;
    bool hasLora = false;
    bool hasLoraBase = false;       // the frozen weights that a merge needs
    bool hasAdapterConfig = false;  // without which LoRA's alpha must be given
    bool hasFrozen = false;
    bool hasTies = false;
    bool isLightning = false;         // so the format of that name can be written
    bool looksLikeDiffusers = false;  // by its names alone
    std::vector<State> states;
    std::vector<ModelInfo> models;  // none if the checkpoint is just one model
};

/// All that opening tells, but for the list of tensors, which may be long.
struct CheckpointInfo {
    CheckpointId id{};
    OpenOptions openedWith;
    Location location;
    RunFacts facts;
    Totals totals;
    ExportChoices choices;
    std::vector<Group> groups;
    std::vector<CheckpointFile> files;
    std::vector<CheckpointFile> absentFiles;  // that it should have
    Findings findings;

    /// The phrases of the summary line: "ZeRO stage 3", "8 ranks", "1.24 B parameters" and so on.
    std::vector<std::string> summary() const;
};

}  // namespace lens
