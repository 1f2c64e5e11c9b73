#include "core/layouts/optimizer_file.h"

#include <algorithm>

#include "core/formats/container.h"
#include "core/layouts/model_file.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

SourcePtr flatTensorIn(const TorchArchive& archive, pickle::Value value) {
    auto tensor = archive.tensor(value);
    return tensor && tensor->shape.size() == 1 ? stored(std::move(*tensor)) : nullptr;
}

/// An integer in old releases, an enum since.
std::optional<int> stageIn(pickle::Value value) {
    auto number = value.integer() ? value.integer() : value.arguments().at(0).integer();
    return number && *number >= 0 && *number <= 3 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::vector<OptimizerFile::Fragment> fragmentsIn(pickle::Value sliceMap) {
    std::vector<OptimizerFile::Fragment> fragments;
    for (const auto& [name, address] : sliceMap.entries()) {
        fragments.push_back({std::string(name.text().value_or("")),
                             address.state()["start"].integer().value_or(-1),
                             address.state()["numel"].integer().value_or(-1)});
    }
    std::ranges::stable_sort(fragments, {}, &OptimizerFile::Fragment::start);
    return fragments;
}

}  // namespace

OptimizerFile::OptimizerFile(InputFilePtr file, bool withNames) : path(file->path()) {
    const TorchArchive archive(std::move(file));
    const pickle::Value zero = archive.root()["optimizer_state_dict"];
    savedName = archive.savedName();
    version = archive.root()["ds_version"].text().value_or("");
    stage = stageIn(zero["zero_stage"]);

    pickle::Value masters = zero["single_partition_of_fp32_groups"];
    pickle::Value base = zero["base_optimizer_state"];
    if (zero.contains("fp32_flat_groups")) {
        kind = Kind::Zero3;
        masters = zero["fp32_flat_groups"];
        base = zero["optimizer_state_dict"];
    } else if (zero.contains("local_sub_partitions_of_fp32_groups")) {
        throw Error("{} is from the original ZeRO-1 of DeepSpeed 0.5 or older, which is not supported. Load "
                    "and save it "
                    "with a newer DeepSpeed.",
                    path.string());
    } else if (!masters.isSequence()) {
        throwCorrupt(*archive.file(), "expected ZeRO's master weights in optimizer_state_dict, found none");
    } else if (!zero.contains("zero_stage")) {
        kind = Kind::Bf16Optimizer;
    }

    const pickle::Value counts = zero["partition_count"];
    for (const pickle::Value& count : counts.isSequence() ? counts.items() : std::vector{counts}) {
        if (!count.integer())
            throwCorrupt(*archive.file(), "it does not say over how many ranks it was split");
        shardCounts.push_back(lens::rankCount(count, archive));
    }
    if (shardCounts.empty() || (shardCounts.size() != 1 && shardCounts.size() != masters.size())) {
        throwCorrupt(*archive.file(), "its partition_count does not match its flat groups");
    }

    const std::vector<OptimizerGroup> optimizerGroups = readOptimizerGroups(archive, base["param_groups"]);
    auto state = readOptimizerState(base["state"]);
    for (size_t index = 0; index < masters.size(); ++index) {
        auto key = static_cast<int64_t>(index);
        if (kind != Kind::Zero3 && index < optimizerGroups.size()) {
            groups.push_back(optimizerGroups[index]);
            key = groups.back().members.empty() ? -1 : groups.back().members[0];
        } else {
            groups.push_back(groupOfMember(optimizerGroups, key));
        }
        const pickle::Value moments = base.isDict() ? state[key] : base.at(index);  // a list when elastic
        FlatShard& shard = shards.emplace_back();
        shard.states[State::Weights] = flatTensorIn(archive, masters.at(index));
        shard.states[State::ExpAvg] = flatTensorIn(archive, moments["exp_avg"]);
        shard.states[State::ExpAvgSq] = flatTensorIn(archive, moments["exp_avg_sq"]);
        shard.swapId = TorchArchive::attribute(masters.at(index), "ds_id").text().value_or("");
        if (!shard.states[State::Weights])
            throwCorrupt(*archive.file(), "a flat group is not a one-dimensional tensor");
        if (!step) step = archive.scalar(moments["step"]);
    }
    if (!step) step = archive.scalar(base["param_groups"].at(0)["step"]);
    if (!step) step = archive.scalar(zero["base_optimizer_state_step"]);

    if (withNames) {
        config = configIn(archive);
        for (const pickle::Value& sliceMap : zero["param_slice_mappings"].items())
            fragments.push_back(fragmentsIn(sliceMap));
    }
}

int OptimizerFile::rankCount() const {
    for (size_t i = 0; i < groups.size(); ++i) {
        if (!groups[i].holdsExperts && !groups[i].members.empty()) return shardCount(i);
    }
    return std::ranges::max(shardCounts);
}

}  // namespace lens
