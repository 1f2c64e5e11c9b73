#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/layouts/open.h"
#include "core/transform/state_dict.h"

namespace lens {

enum class Format { Safetensors, Bin };
enum class TiePolicy { Auto, Copy, Drop };
enum class LoraMode { None, Adapter, Merge };
enum class OverflowPolicy { Fail, Warn };

/// This process's place among those that share one export.
struct Task {
    int64_t index = 0;
    int64_t count = 1;
};

constexpr int64_t kDefaultShardBytes = 5'000'000'000;
constexpr int64_t kNoShardLimit = std::numeric_limits<int64_t>::max();

/// What the dialog, the command line and the library fill in. Only the planner validates it.
struct ExportOptions {
    fs::path destination;  // a folder, or one file if it has a weights file's extension
    DType dtype = DType::F32;
    std::optional<Format> format;  // by default a single file's extension, else safetensors
    int64_t maxShardBytes = kDefaultShardBytes;
    TiePolicy ties = TiePolicy::Auto;
    State state = State::Weights;
    NameRules names;

    bool modelFolder = false;
    LoraMode lora = LoraMode::None;
    fs::path base;

    OverflowPolicy overflow = OverflowPolicy::Fail;  // for parameters; a buffer only ever warns
    bool verify = false;
    bool overwrite = false;
    bool sync = true;
    bool resume = false;
    std::optional<Task> task;
};

std::string_view nameOf(Format format);
std::string_view nameOf(TiePolicy policy);
std::string_view nameOf(LoraMode mode);

/// These throw a UsageError that lists what is accepted.
DType parseOutputDType(std::string_view text);
int64_t parseShardSize(std::string_view text);

/// The `shardlens-cli export` command that does the same.
std::string commandLineFor(const fs::path& checkpoint, const OpenOptions& open, const ExportOptions& options);

}  // namespace lens
