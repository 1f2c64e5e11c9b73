#include "tests/support/synthetic.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/checked.h"

namespace lens::testing {
namespace {

/// Runs of parameters' elements, end to end. Padding is NaN, as it may be in real files.
class FlatShard {
public:
    void add(Values values, int64_t first, int64_t real, int64_t padded) {
        if (padded > 0) runs_->push_back({size_, first, real, std::move(values)});
        size_ += padded;
    }

    Py tensor(float factor = 1, DType dtype = DType::F32) const {
        return Py::tensor(
            {size_},
            [runs = runs_, factor, at = size_t{0}](int64_t index) mutable {
                if (index < (*runs)[at].start) at = 0;
                while (at + 1 < runs->size() && index >= (*runs)[at + 1].start) ++at;
                const Run& run = (*runs)[at];
                return index - run.start < run.real ? factor * run.values(run.first + index - run.start)
                                                    : NAN;
            },
            dtype);
    }

private:
    struct Run {
        int64_t start, first, real;
        Values values;
    };
    std::shared_ptr<std::vector<Run>> runs_ = std::make_shared<std::vector<Run>>();
    int64_t size_ = 0;
};

FlatShard stage3Shard(const Parameters& group, int rank, int ranks) {
    FlatShard shard;
    for (const Parameter& parameter : group) {
        const int64_t count = elementCount(parameter.shape);
        const int64_t piece = ceilDivide(count, ranks);
        shard.add(parameter.values, rank * piece, std::clamp<int64_t>(count - rank * piece, 0, piece), piece);
    }
    return shard;
}

FlatShard stage2Shard(const Parameters& group, int rank, int ranks, bool keepsPadding) {
    int64_t total = 0;
    for (const Parameter& parameter : group) total += elementCount(parameter.shape);
    const int64_t length = roundUp(total, 2 * ranks) / ranks;
    FlatShard shard;
    int64_t start = -rank * length;  // of each parameter, seen from this shard
    for (const Parameter& parameter : group) {
        const int64_t end = start + elementCount(parameter.shape);
        const int64_t inside = std::min(end, length) - std::max<int64_t>(start, 0);
        if (inside > 0) shard.add(parameter.values, std::max<int64_t>(-start, 0), inside, inside);
        start = end;
    }
    if (keepsPadding) shard.add({}, 0, 0, length - std::clamp<int64_t>(start, 0, length));
    return shard;
}

Py shapesOf(const Parameters& parameters) {
    Py::Dict shapes;
    for (const Parameter& parameter : parameters)
        shapes.emplace_back(parameter.name, Py::size(parameter.shape));
    return Py::dict(shapes);
}

Py configOf(const SyntheticRun& run) {
    return Py::dict(
        {{"bf16", Py::dict({{"enabled", true}})}, {"zero_optimization", Py::dict({{"stage", run.stage}})}});
}

Py modelStateOf(const SyntheticRun& run, int rank) {
    Py::Dict module;
    Py::Dict fragments;
    Py::Dict shared;
    std::vector<Py> shapes;
    const auto inModule = [&](const Parameter& parameter) {
        return Py::tensor(run.stage == 3 ? Shape{0} : parameter.shape, parameter.values, DType::BF16);
    };
    for (const Parameters& group : run.groups) {
        shapes.push_back(shapesOf(group));
        for (const Parameter& parameter : group) module.emplace_back(parameter.name, inModule(parameter));
    }
    for (const Parameter& parameter : run.frozen) {
        module.emplace_back(parameter.name, inModule(parameter));
        fragments.emplace_back(parameter.name,
                               run.stage == 3
                                   ? stage3Shard({parameter}, rank, run.ranks).tensor(1, run.frozenDType)
                                   : inModule(parameter));
    }
    for (const auto& [alias, owner] : run.ties) shared.emplace_back(alias, owner);
    Py::Dict state{{"module", Py::dict(module)},
                   {"buffer_names", Py::list({})},
                   {"optimizer", Py()},
                   {"param_shapes", Py::list(shapes)},
                   {"frozen_param_shapes", shapesOf(run.frozen)},
                   {"frozen_param_fragments", Py::dict(fragments)},
                   {"shared_params", Py::dict(shared)},
                   {"global_steps", 1},
                   {"dp_world_size", run.ranks},
                   {"mp_world_size", run.modelRanks},
                   {"ds_config", configOf(run)},
                   {"ds_version", "0.19.6"}};
    state.insert(state.end(), run.clientState.begin(), run.clientState.end());
    return Py::dict(state);
}

/// The masters come first, and so are the file's first storages.
Py optimizerStateOf(const SyntheticRun& run, int rank) {
    std::vector<Py> masters;
    std::vector<Py> settings;
    Py::Dict moments;
    for (int index = 0; index < std::ssize(run.groups); ++index) {
        const auto shard = [&](bool padded) {
            return run.stage == 3 ? stage3Shard(run.groups[index], rank, run.ranks)
                                  : stage2Shard(run.groups[index], rank, run.ranks, padded);
        };
        masters.push_back(shard(run.keepsPadding).tensor());
        settings.push_back(Py::dict({{"lr", index}, {"params", Py::list({index})}}));
        if (run.hasMoments)
            moments.emplace_back(index, Py::dict({{"step", 1},
                                                  {"exp_avg", shard(true).tensor(0.5F)},
                                                  {"exp_avg_sq", shard(true).tensor(2)}}));
    }
    const bool isStage3 = run.stage == 3;
    const Py zero = Py::dict(
        {{"zero_stage", run.stage},
         {"partition_count", isStage3 ? Py(run.ranks) : Py::list(std::vector<Py>(masters.size(), run.ranks))},
         {isStage3 ? "fp32_flat_groups" : "single_partition_of_fp32_groups", Py::list(masters)},
         {isStage3 ? "optimizer_state_dict" : "base_optimizer_state",
          Py::dict({{"state", Py::dict(moments)}, {"param_groups", Py::list(settings)}})}});
    return Py::dict({{"optimizer_state_dict", zero}, {"ds_config", configOf(run)}, {"ds_version", "0.19.6"}});
}

}  // namespace

Values noise(uint64_t seed) {
    return [seed](int64_t index) {
        uint64_t bits = (seed << 40) + static_cast<uint64_t>(index);
        for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15 + 1;
        const auto sum = static_cast<float>((bits >> 48) + (bits >> 32 & 0xffff) + (bits >> 16 & 0xffff));
        return (sum - 98'302.5F) * 6.1e-7F;
    };
}

Parameters randomParameters(std::mt19937& random, int count, const std::string& prefix) {
    Parameters parameters;
    for (int i = 0; i < count; ++i) {
        Shape shape(random() % 4);
        for (int64_t& size : shape) size = random() % 25 == 0 ? 0 : 1 + static_cast<int64_t>(random() % 11);
        parameters.push_back({fmt::format("{}.{}", prefix, i), shape, noise(random() % 100'000)});
    }
    return parameters;
}

std::vector<SyntheticRun::MasterShard> SyntheticRun::save(const fs::path& tagFolder) const {
    std::vector<MasterShard> shards;
    Py model;
    for (int rank = 0; rank < ranks; ++rank) {
        if (rank == 0 || !frozen.empty()) model = modelStateOf(*this, rank);
        const std::string rankPrefix = stage == 3 ? fmt::format("zero_pp_rank_{}_", rank) : "";
        if (stage == 3 || rank == 0)
            model.save(tagFolder / fmt::format("{}mp_rank_{:02}_model_states.pt", rankPrefix, modelRank));
        const fs::path file =
            tagFolder / fmt::format("bf16_zero_pp_rank_{}_mp_rank_{:02}_optim_states.pt", rank, modelRank);
        const std::vector<Range> storages = optimizerStateOf(*this, rank).save(file);
        for (size_t group = 0; group < groups.size(); ++group) shards.push_back({file, storages[group]});
    }
    return shards;
}

}  // namespace lens::testing
