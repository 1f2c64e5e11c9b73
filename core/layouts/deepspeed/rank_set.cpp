// A save does not empty its folder, and people copy ranks by hand, so the files there need not be one set.
// One of them is chosen as the reference, and the others are held against it.
//
// That is no vote. If a run of 2 ranks saves over one of 8, the 6 leftovers outnumber it and agree with each
// other. So the reference is the first file that agrees best with the model file. Those that fit it are
// usable, and only then vote on what they record.

#include "core/layouts/deepspeed/rank_set.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "core/base/error.h"
#include "core/layouts/deepspeed/origins.h"
#include "core/layouts/deepspeed/step_count.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

struct Attempt {
    RankFile named;
    std::shared_ptr<const OptimizerFile> file;
    std::optional<Finding> damage;
};

std::vector<Attempt> openAll(const ModelRank& rank) {
    std::vector<Attempt> attempts;
    for (RankFile& file : rank.filesOf(RankFile::Role::Optimizer)) attempts.push_back({std::move(file)});
    const bool withNames = rank.model.flatGroups.empty();
    rank.reading.job().parallelFor(std::ssize(attempts), [&](int64_t index, int /*worker*/) {
        Attempt& attempt = attempts[index];
        try {
            const InputFilePtr input = rank.reading.open(attempt.named.path);
            attempt.file = std::make_shared<OptimizerFile>(readOptimizerFile(input, withNames));
        } catch (const Error& error) {
            attempt.damage = damageIn(attempt.named.path, error);
        }
    });
    return attempts;
}

/// With MiCS or sequence parallelism, even the best has another count of ranks.
std::shared_ptr<const OptimizerFile> chooseReference(const std::vector<Attempt>& attempts,
                                                     const ModelRank& rank) {
    const ModelFile& model = rank.model;
    const auto agreement = [&](const OptimizerFile& file) {
        return std::tuple((file.kind == OptimizerFile::Kind::Zero3) == rank.run.isStage3,
                          !contradict(file.claims, model.claims),
                          model.flatGroups.empty() || model.flatGroups.size() == file.shards.size(),
                          file.rankCount() == model.dataRanks);
    };
    std::shared_ptr<const OptimizerFile> best;
    for (const Attempt& attempt : attempts) {
        if (attempt.file && (!best || agreement(*attempt.file) > agreement(*best))) best = attempt.file;
    }
    return best;
}

std::vector<RankSet::Holder> placeByRank(const ModelRank& rank, const std::vector<Attempt>& attempts,
                                         int count) {
    Reading& reading = rank.reading;
    std::vector<RankSet::Holder> holders(count);
    std::vector<RankFile> leftovers;
    for (const Attempt& attempt : attempts) {
        if (attempt.named.rank >= count) {
            leftovers.push_back(attempt.named);
            continue;
        }
        CheckpointFile listed = attempt.named.listed();
        RankSet::Holder& holder = holders[attempt.named.rank];
        holder.file = attempt.file;
        if (attempt.damage) {
            holder.loss = reading.lose(*attempt.damage);
        } else {
            for (const FlatShard& shard : attempt.file->shards) listed.flatGroups.push_back(shard.length());
            holder.rename =
                renameOf(attempt.file->path, attempt.file->savedName, rank.run.grid.models.size() == 1);
        }
        reading.list(std::move(listed));
    }
    warnOfLeftovers(reading, leftovers);
    return holders;
}

void loseAbsent(const ModelRank& rank, bool usesPrefix, std::vector<RankSet::Holder>& holders) {
    const auto isAbsent = [](const RankSet::Holder& holder) { return !holder.file && !holder.loss; };
    RankFile expected{
        .role = RankFile::Role::Optimizer, .modelRank = rank.number, .prefix = usesPrefix ? "bf16_" : ""};
    std::vector<std::string> names;
    for (expected.rank = 0; expected.rank < std::ssize(holders); ++expected.rank) {
        if (!isAbsent(holders[expected.rank])) continue;
        names.push_back(fileNameOf(expected));
        expected.path = rank.folder() / names.back();
        rank.reading.listAbsent(expected.listed());
    }
    if (names.empty()) return;
    const LossPtr loss = rank.reading.lose(missingFiles(rank.folder(), names));
    std::ranges::replace_if(holders, isAbsent, RankSet::Holder{nullptr, loss});
}

/// Empty if each state that both have is of one dtype.
std::string otherDTypeIn(const OptimizerFile& file, const OptimizerFile& reference) {
    for (size_t group = 0; group < std::min(file.shards.size(), reference.shards.size()); ++group) {
        for (const State state : kOptimizerStates) {
            const SourcePtr& own = file.shards[group].states[state];
            const SourcePtr& other = reference.shards[group].states[state];
            if (!own || !other || own->dtype() == other->dtype()) continue;
            return fmt::format("it holds {} in {}, and {} in {}", nameOf(state), nameOf(own->dtype()),
                               reference.path.filename().string(), nameOf(other->dtype()));
        }
    }
    return {};
}

void rejectStrangers(const ModelRank& rank, RankSet& shards) {
    const OptimizerFile& reference = *shards.reference();
    const size_t groups =
        rank.model.flatGroups.empty() ? reference.shards.size() : rank.model.flatGroups.size();
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        const OptimizerFile* file = shards.file(dataRank);
        if (file == nullptr) continue;
        if (file->kind != reference.kind || file->shardCounts != reference.shardCounts) {
            shards.reject(dataRank,
                          fmt::format("it is one of {} ranks, or of another stage, where {} were expected",
                                      file->rankCount(), shards.size()));
        } else if (file->shards.size() != groups) {
            shards.reject(dataRank, fmt::format("it has {} flat groups where {} were expected",
                                                file->shards.size(), groups));
        } else if (const std::string evidence = otherDTypeIn(*file, reference); !evidence.empty()) {
            shards.reject(dataRank, evidence);
        }
    }
}

void hearShards(const ModelRank& rank, const std::vector<RankSet::Holder>& holders) {
    for (const auto& [file, loss, rename] : holders) {
        if (!file) continue;
        // Swap files record nothing, so their optimizer file answers for them.
        const bool isEssential = std::ranges::any_of(file->shards, &FlatShard::isSwappedOut);
        if (rename) rank.reading.distrust(isEssential ? blocking(*rename) : *rename);
        rank.reading.hear({file->path, rank.number, file->claims, {}, isEssential});
        if (!rank.run.isStage3 || holders.size() == 1) continue;  // else the 16-bit copy shows these
        if (!parseSavedName(file->savedName)) rank.reading.cannotProve("the order of the ranks");
        if (!file->step) rank.reading.cannotProve("that the ranks are of one step");
    }
}

void refuseMisfit(const ModelRank& rank, const OptimizerFile& reference, size_t fileCount) {
    if ((reference.kind == OptimizerFile::Kind::Zero3) != rank.run.isStage3) {
        throw Error(Code::MixedRuns,
                    "{} and {} are of different ZeRO stages, so from two runs. Copy one run's files again.",
                    reference.path.string(), rank.model.path.filename().string())
            .inFile(reference.path);
    }
    // Only a full set of names shows that the run was sequence-parallel, and its weights not split.
    if (rank.run.grid.isSequenceParallel && std::cmp_not_equal(reference.rankCount(), fileCount)) {
        throw Error(Code::MissingRank, "{} is missing some of its {} ranks. Copy them there.",
                    rank.folder().string(), reference.rankCount())
            .inFile(rank.folder());
    }
}

}  // namespace

const OptimizerGroup* RankSet::groupOf(size_t flatGroup) const {
    return reference_ && flatGroup < reference_->groups.size() ? &reference_->groups[flatGroup] : nullptr;
}

void RankSet::reject(int dataRank, std::string_view evidence) {
    Holder& holder = holders_[dataRank];
    const std::string message = fmt::format(
        "{} is from another run than {}: {}. Copy this run's files again, or use an earlier step.",
        holder.file->path.string(), rank_.model.path.filename().string(), evidence);
    const Loss foreign(Code::ForeignRank, message, holder.file->path);
    holder = {nullptr, rank_.reading.lose(holder.rename.value_or(foreign))};
}

std::vector<SourcePtr> RankSet::collect(const std::vector<int>& dataRanks,
                                        const std::vector<int64_t>& lengths,
                                        const std::function<SourcePtr(int)>& shardOf) const {
    std::vector<SourcePtr> pieces(dataRanks.size());
    DType dtype = DType::F32;
    for (size_t i = 0; i < dataRanks.size(); ++i) {
        if (file(dataRanks[i]) == nullptr) continue;
        const SourcePtr shard = shardOf(dataRanks[i]);
        if (!shard || shard->count() < lengths[i]) return {};
        pieces[i] = excerpt(shard, 0, {lengths[i]});
        dtype = shard->dtype();
    }
    for (size_t i = 0; i < dataRanks.size(); ++i) {
        if (!pieces[i]) pieces[i] = missing(loss(dataRanks[i]), dtype, {lengths[i]});
    }
    return pieces;
}

RankSet openRankSet(const ModelRank& rank) {
    const std::vector<Attempt> attempts = openAll(rank);
    const auto reference = chooseReference(attempts, rank);
    auto holders = placeByRank(rank, attempts, reference ? reference->rankCount() : rank.model.dataRanks);
    const bool usesPrefix =
        attempts.empty() ? rank.run.facts.precision == DType::BF16 : !attempts[0].named.prefix.empty();
    loseAbsent(rank, usesPrefix, holders);
    if (reference) refuseMisfit(rank, *reference, attempts.size());
    hearShards(rank, holders);

    RankSet shards(rank, std::move(holders), reference);
    if (reference) rejectStrangers(rank, shards);
    if (rank.run.isStage3) holdShardsAgainstStep(rank, shards);
    return shards;
}

}  // namespace lens::deepspeed
