#include "core/layouts/deepspeed/origins.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/base/text.h"
#include "core/layouts/deepspeed/rank_files.h"

namespace lens::deepspeed {
namespace {

/// Bounds on what is taken from one file, whose containers may be shared and so unfold without end.
constexpr size_t kMostFacts = 200;
constexpr size_t kLongestFact = 100;

/// Empty for a container or an object.
std::string spellingOf(pickle::Value value) {
    if (value.kind() == pickle::Kind::Bool) return value.isTrue() ? "true" : "false";
    if (const auto number = value.number()) return fmt::format("{}", *number);
    return std::string(value.text().value_or("").substr(0, kLongestFact));
}

void addSettings(const std::string& key, pickle::Value value, int levels, std::vector<std::string>& facts) {
    if (const std::string spelling = spellingOf(value); !spelling.empty()) {
        facts.push_back(fmt::format("{} = {}", key, spelling));
    }
    if (levels == 0) return;
    size_t visited = 0;
    for (const auto& [name, item] : value.entries()) {
        if (++visited > kMostFacts || facts.size() >= kMostFacts) break;
        const std::string inner = spellingOf(name);
        if (!inner.ends_with("path")) addSettings(fmt::format("{}.{}", key, inner), item, levels - 1, facts);
    }
}

/// Only what all ranks must share. Paths, and the settings of loggers, may be each process's own.
std::vector<std::string> sharedSettingsIn(pickle::Value config) {
    constexpr std::array<std::string_view, 10> kShared{"zero_optimization",
                                                       "fp16",
                                                       "bf16",
                                                       "bfloat16",
                                                       "data_types",
                                                       "optimizer",
                                                       "scheduler",
                                                       "train_batch_size",
                                                       "gradient_clipping",
                                                       "gradient_accumulation_steps"};
    constexpr int kLevels = 2;
    std::vector<std::string> facts;
    for (const std::string_view key : kShared) addSettings(std::string(key), config[key], kLevels, facts);
    std::ranges::sort(facts);
    return facts;
}

std::vector<std::string> hyperparametersIn(const TorchArchive& archive, pickle::Value groups) {
    std::vector<std::string> facts;
    for (size_t group = 0; group < std::min(groups.size(), kMostFacts); ++group) {
        for (const std::string_view key : {"lr", "weight_decay", "eps"}) {
            if (const auto value = archive.scalar(groups.at(group)[key])) {
                facts.push_back(fmt::format("{} = {} in group {}", key, *value, group));
            }
        }
    }
    return facts;
}

}  // namespace

std::optional<Finding> renameOf(const fs::path& file, const std::string& savedName, bool hasOneModelRank) {
    const auto savedAs = parseSavedName(savedName);
    const auto namedAs = parseRankFileName(file.filename());
    if (!savedAs || !namedAs) return std::nullopt;
    const auto placeOf = [&](const RankFile& named) {
        const int modelRank = hasOneModelRank ? 0 : std::max(named.modelRank, 0);
        return std::tuple(named.role, named.rank, named.layer, named.expert, modelRank);
    };
    if (placeOf(*savedAs) == placeOf(*namedAs)) return std::nullopt;
    const std::string message =
        fmt::format("{} was saved as {}: files were swapped or renamed. Give each its own name back.",
                    file.string(), savedAs->path.string());
    return Finding(Code::RenamedRank, message, file);
}

Claims claimsOnRun(const TorchArchive& archive) {
    const pickle::Value root = archive.root();
    Claims claims;
    if (const std::string version = spellingOf(root["ds_version"]); !version.empty()) {
        claims.push_back({Subject::Release, {"DeepSpeed " + version}});
    }
    if (root["ds_config"].isDict())
        claims.push_back({Subject::Settings, sharedSettingsIn(root["ds_config"])});
    if (const auto step = root["global_steps"].integer()) claims.push_back(claimOfStep(*step));
    if (root.contains("dp_world_size")) {
        claims.push_back({Subject::Ranks,
                          {"dp_world_size = " + spellingOf(root["dp_world_size"]),
                           "mp_world_size = " + spellingOf(root["mp_world_size"])}});
    }
    return claims;
}

Claims claimsOnOptimizer(const TorchArchive& archive, pickle::Value wrapper, pickle::Value base) {
    const pickle::Value scaler = wrapper.contains("loss_scaler") ? wrapper["loss_scaler"].state() : wrapper;
    Claims claims;
    if (const auto scale = scaler["cur_scale"].number()) {
        claims.push_back({Subject::LossScale, {fmt::format("a loss scale of {}", *scale)}});
        if (const auto updates = scaler["cur_iter"].integer()) {
            claims.back().facts.push_back(plural(*updates, "update") + " of the loss scale");
        }
    }
    if (base["param_groups"].isSequence()) {
        claims.push_back({Subject::Hyperparameters, hyperparametersIn(archive, base["param_groups"])});
    }
    return claims;
}

Claim claimOfStep(int64_t step) {
    return {Subject::Step, {fmt::format("step {}", step)}};
}

Claim claimOfOptimizerStep(double step) {
    return {Subject::OptimizerStep, {fmt::format("optimizer step {}", step)}};
}

std::optional<int64_t> stepOfTag(const fs::path& tagFolder) {
    constexpr std::string_view kPrefix = "global_step";
    const std::string tag = tagFolder.filename();
    return tag.starts_with(kPrefix) ? parseDigits(tag.substr(kPrefix.size())) : std::nullopt;
}

}  // namespace lens::deepspeed
