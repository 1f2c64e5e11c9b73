// Under any other name than DeepSpeed's, a rank's file is opened as plain weights. What it holds tells it
// from a model, and failing that, the name that it was saved under.

#include "core/layouts/one_slice.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/stated_sizes.h"

namespace lens {
namespace {

constexpr std::string_view kOptimizerShare = "one rank's share of the optimizer";

/// These three return nothing for what may be a whole model.
std::string shareByModelState(pickle::Value root) {
    const int64_t modelRanks = root["mp_world_size"].integer().value_or(1);
    if (modelRanks > 1) return fmt::format("one of {} tensor-parallel slices or pipeline stages", modelRanks);
    if (root["module"].isNone()) return "a pipeline stage without its layers";
    if (root["num_experts"].size() > 0) return "a model without its experts";
    if (root["ds_config"]["zero_optimization"]["stage"].integer() == 3) return "one ZeRO-3 rank's share";
    return {};
}

std::string shareByContent(pickle::Value root) {
    if (root.contains("module") && root.contains("dp_world_size")) return shareByModelState(root);
    if (root["optimizer_state_dict"].contains("partition_count")) return std::string(kOptimizerShare);
    const auto entries = root.entries();
    const bool areExperts = std::ranges::all_of(entries, [](const pickle::Value::Entry& entry) {
        return entry.key.text().value_or("").find(deepspeed::kExpertMarker) != std::string_view::npos;
    });
    return areExperts && !entries.empty() ? "one expert" : "";
}

std::string shareByName(const std::optional<deepspeed::RankFile>& file) {
    if (!file) return {};
    using enum deepspeed::RankFile::Role;
    switch (file->role) {
        case Layer: return fmt::format("layer {} of a pipeline", file->layer);
        case Expert: return "one expert";
        case Optimizer:
        case ExpertOptimizer: return std::string(kOptimizerShare);
        case Model:
        case Stage3Model: break;  // known by their content; others save whole models under these names
    }
    return {};
}

/// The first rank's pieces start where their tensors do, so only a config tells them from a model.
std::string signOfOneShare(const SafetensorsImage& image, const fs::path& path) {
    const std::map<std::string, Shape> corners = cornersIn(image);
    for (const auto& [name, corner] : corners) {
        if (std::ranges::count(corner, 0) < std::ssize(corner))
            return fmt::format("it records that its {} is only a piece", name);
    }
    if (corners.empty()) return {};
    const Json config = configOrNull(path.parent_path() / kConfigFile);
    const StatedSizes sizes(config);
    for (const auto& [name, tensor] : image.tensors) {
        if (const std::string lack = sizes.shortfallOf(name, tensor.shape); !lack.empty())
            return "config.json " + lack;
    }
    return {};
}

}  // namespace

void reportOneSlice(Reading& reading, const TorchArchive& archive) {
    const fs::path& path = archive.file()->path();
    std::string share = shareByContent(archive.root());
    if (share.empty()) share = shareByName(deepspeed::parseSavedName(archive.savedName()));
    if (share.empty()) share = shareByName(deepspeed::parseSavedName(path.filename()));
    if (share.empty()) return;
    const std::string message =
        fmt::format("{} is not a model, but {}. Put it with the other files of its DeepSpeed checkpoint, "
                    "under its own name, and open their folder.",
                    path.string(), share);
    reading.distrust({Code::OneSlice, message, path});
}

void reportOneSlice(Reading& reading, const SafetensorsImage& image, const fs::path& path) {
    const std::string sign = signOfOneShare(image, path);
    if (sign.empty()) return;
    const std::string message = fmt::format(
        "{} is not a model, but one rank's share: {}. Open it with the other ranks' shards, under its own "
        "name. If there are none, they overwrote each other: save again with save_distributed=True.",
        path.string(), sign);
    reading.distrust({Code::OneSlice, message, path});
}

}  // namespace lens
