#include "core/layouts/deepspeed/optimizer_file.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/formats/container.h"
#include "core/layouts/deepspeed/model_file.h"
#include "core/layouts/deepspeed/origins.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

SourcePtr flatTensorIn(const TorchArchive& archive, pickle::Value value) {
    auto tensor = archive.tensor(value);
    return tensor && tensor->shape.size() == 1 ? stored(std::move(*tensor)) : nullptr;
}

/// An integer in old releases, an enum since.
std::optional<int> zeroStageIn(pickle::Value value) {
    const auto number = value.integer() ? value.integer() : value.arguments().at(0).integer();
    if (!number || *number < 0 || *number > 3) return std::nullopt;
    return static_cast<int>(*number);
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

OptimizerFile::Kind kindOf(const TorchArchive& archive, pickle::Value zero) {
    if (zero.contains("fp32_flat_groups")) return OptimizerFile::Kind::Zero3;
    if (zero.contains("local_sub_partitions_of_fp32_groups")) {
        const fs::path& path = archive.file()->path();
        throw Error(Code::UnsupportedLayout,
                    "{} is from the original ZeRO-1 of DeepSpeed 0.5 or older, which is not supported. "
                    "Load and save it with a newer DeepSpeed.",
                    path.string())
            .inFile(path);
    }
    if (!zero["single_partition_of_fp32_groups"].isSequence()) {
        throwCorrupt(*archive.file(), "expected ZeRO's master weights in optimizer_state_dict, found none");
    }
    return zero.contains("zero_stage") ? OptimizerFile::Kind::Zero12 : OptimizerFile::Kind::Bf16Optimizer;
}

/// One for each flat group, or one for all.
std::vector<int> shardCountsIn(const TorchArchive& archive, pickle::Value saved, size_t flatGroups) {
    std::vector<int> counts;
    for (const pickle::Value& count : saved.isSequence() ? saved.items() : std::vector{saved}) {
        if (!count.integer()) {
            throwCorrupt(*archive.file(), "it does not say over how many ranks it was split");
        }
        counts.push_back(rankCount(count, archive));
    }
    if (counts.empty() || (counts.size() != 1 && counts.size() != flatGroups)) {
        throwCorrupt(*archive.file(), "its partition_count does not match its flat groups");
    }
    return counts;
}

FlatShard shardIn(const TorchArchive& archive, pickle::Value master, pickle::Value moments) {
    FlatShard shard;
    shard.states[State::Weights] = flatTensorIn(archive, master);
    shard.states[State::ExpAvg] = flatTensorIn(archive, moments["exp_avg"]);
    shard.states[State::ExpAvgSq] = flatTensorIn(archive, moments["exp_avg_sq"]);
    shard.swapId = TorchArchive::attribute(master, "ds_id").text().value_or("");
    if (!shard.states[State::Weights]) {
        throwCorrupt(*archive.file(), "a flat group is not a one-dimensional tensor");
    }
    return shard;
}

/// `base` is the state dict of the torch optimizer that ZeRO wraps, whose parameters are the flat groups.
void readShards(const TorchArchive& archive, pickle::Value masters, pickle::Value base, OptimizerFile& file) {
    const std::vector<OptimizerGroup> groups = readOptimizerGroups(archive, base["param_groups"]);
    auto state = readOptimizerState(base["state"]);
    file.groups = groupOfEachMember(groups, masters.size());
    for (size_t index = 0; index < masters.size(); ++index) {
        // Stage 3 cuts a group into several flat ones; below it, each group has one.
        auto key = static_cast<int64_t>(index);
        if (file.kind != OptimizerFile::Kind::Zero3 && index < groups.size()) {
            file.groups[index] = groups[index];
            key = groups[index].members.empty() ? -1 : groups[index].members[0];
        }
        const pickle::Value moments = base.isDict() ? state[key] : base.at(index);  // a list when elastic
        file.shards.push_back(shardIn(archive, masters.at(index), moments));
        if (!file.step) file.step = archive.scalar(moments["step"]);
    }
}

Claims claimsOfShard(const TorchArchive& archive, pickle::Value zero, pickle::Value base,
                     const OptimizerFile& file) {
    Claims claims = claimsOnRun(archive);
    for (Claim& claim : claimsOnOptimizer(archive, zero, base)) claims.push_back(std::move(claim));
    // ReduceLROnPlateau gives each rank its own rate. Only stage 3 has no better witness.
    if (file.kind != OptimizerFile::Kind::Zero3)
        std::erase_if(claims, [](const Claim& claim) { return claim.subject == Subject::Hyperparameters; });
    claims.push_back(claimOfOptimizerStep(file.step.value_or(0)));
    if (file.zeroStage)
        claims.push_back({Subject::Partitioning, {fmt::format("ZeRO stage {}", *file.zeroStage)}});
    return claims;
}

}  // namespace

OptimizerFile readOptimizerFile(const InputFilePtr& input, bool withNames) {
    const TorchArchive archive(input);
    const pickle::Value zero = archive.root()["optimizer_state_dict"];
    OptimizerFile file{
        .path = input->path(), .savedName = archive.savedName(), .kind = kindOf(archive, zero)};
    file.version = archive.root()["ds_version"].text().value_or("");
    file.zeroStage = zeroStageIn(zero["zero_stage"]);

    const bool isStage3 = file.kind == OptimizerFile::Kind::Zero3;
    const pickle::Value masters = zero[isStage3 ? "fp32_flat_groups" : "single_partition_of_fp32_groups"];
    const pickle::Value base = zero[isStage3 ? "optimizer_state_dict" : "base_optimizer_state"];
    file.shardCounts = shardCountsIn(archive, zero["partition_count"], masters.size());
    readShards(archive, masters, base, file);
    file.countsSteps = file.step.has_value();
    if (!file.step) file.step = archive.scalar(base["param_groups"].at(0)["step"]);
    if (!file.step) file.step = archive.scalar(zero["base_optimizer_state_step"]);
    if (file.step && !std::isfinite(*file.step)) file.step = 0;
    file.claims = claimsOfShard(archive, zero, base, file);

    if (withNames) {
        file.config = configIn(archive);
        for (const pickle::Value& sliceMap : zero["param_slice_mappings"].items()) {
            file.fragments.push_back(fragmentsIn(sliceMap));
        }
    }
    return file;
}

int OptimizerFile::rankCount() const {
    for (size_t i = 0; i < groups.size(); ++i) {
        if (!groups[i].holdsExperts && !groups[i].members.empty()) return shardCount(i);
    }
    return std::ranges::max(shardCounts);
}

}  // namespace lens::deepspeed
