#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/finding.h"
#include "core/values/precision.h"
#include "core/values/run.h"
#include "core/values/tensor_info.h"

namespace lens {

enum class TiePolicy { Auto, Copy, Drop };
enum class LoraMode { None, Adapter, Merge };
/// Tensors have one name in memory, and often another in a published model.
enum class Naming { Live, Published };
enum class OverflowPolicy { Fail, Warn };

/// This process's place among those that share one export.
struct Task {
    int64_t index = 0;
    int64_t count = 1;

    bool operator==(const Task&) const = default;
};

struct NameRules {
    bool excludeFrozen = false;
    std::vector<std::string> include;  // globs
    std::vector<std::string> exclude;
    std::vector<std::string> stripPrefixes;

    bool leavesSomeOut() const { return excludeFrozen || !include.empty() || !exclude.empty(); }
    bool operator==(const NameRules&) const = default;
};

/// A glob that matches only that name.
std::string globForName(const std::string& name);

constexpr std::string_view kLightningFormat = "lightning";
constexpr std::string_view kUniversalFormat = "universal";

constexpr int64_t kDefaultShardBytes = 5'000'000'000;
constexpr int64_t kNoShardLimit = std::numeric_limits<int64_t>::max();

/// What the dialog, the command line and the library fill in. Only the planner validates it.
struct ExportOptions {
    fs::path destination;  // a folder, or one file if it has a weights file's extension
    DType dtype = DType::F32;
    Scaling scaling = Scaling::None;  // any other makes a model folder's linear layers fp8, and needs bf16
    std::string format;  // a name from the table of formats; by default a single file's, else the first
    int64_t maxShardBytes = kDefaultShardBytes;
    TiePolicy ties = TiePolicy::Auto;
    State state = State::Weights;
    NameRules names;

    std::string model;             // one of `ExportChoices::models`, or any submodule
    std::optional<Naming> naming;  // by default published in a model folder, and else live

    bool modelFolder = false;
    LoraMode lora = LoraMode::None;
    std::optional<double> loraAlpha;  // for a run that saved no adapter_config.json
    fs::path base;
    std::vector<SaveAddress> averagedWith;  // earlier steps, oldest first

    OverflowPolicy overflow = OverflowPolicy::Fail;  // for parameters; a buffer only ever warns
    bool verify = false;
    bool allowDamage = false;  // a proof that fails only warns
    bool overwrite = false;
    bool isOneOfSteps = false;  // so it is skipped if the destination holds this very export
    bool isDropIn = false;      // for DeepSpeed's script: no receipt, and only the written format is replaced
    bool isForElsewhere = false;     // the destination is another machine's, so only its name counts here
    bool mayBeThereAlready = false;  // from a try whose end nobody saw; it is then skipped too
    bool sync = true;
    bool resume = false;
    std::optional<Task> task;

    Precision precision() const { return {dtype, scaling}; }
    void setPrecision(Precision precision) {
        dtype = precision.dtype;
        scaling = precision.scaling;
    }
    bool isUniversal() const { return format == kUniversalFormat; }
    Naming namingInEffect() const { return naming.value_or(modelFolder ? Naming::Published : Naming::Live); }
    /// Whether the result is for a library to load as a model or an adapter, and not a bare state dict.
    bool makesModel() const { return modelFolder || lora != LoraMode::None || naming == Naming::Published; }
    /// Whether finished shards outlive this process.
    bool keepsShards() const { return resume || task; }

    bool operator==(const ExportOptions&) const = default;
};

std::string_view nameOf(TiePolicy policy);
std::string_view nameOf(LoraMode mode);
std::string_view nameOf(Naming naming);

/// Throws an error that lists what is accepted.
int64_t parseShardSize(std::string_view text);

}  // namespace lens
