// A save does not empty its folder, and people copy ranks by hand, so the files there need not be one set.
// One of them is chosen as the reference, and the others are held against it.
//
// That is no vote. If a run of 2 ranks saves over one of 8, the 6 leftovers outnumber it and agree with each
// other. So the reference is the first file that agrees with the model file on the ranks and the flat groups.

#include "core/layouts/deepspeed/rank_set.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/base/error.h"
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

std::shared_ptr<const OptimizerFile> chooseReference(const std::vector<Attempt>& attempts,
                                                     const ModelFile& model) {
    std::shared_ptr<const OptimizerFile> firstReadable;
    for (const Attempt& attempt : attempts) {
        if (!attempt.file) continue;
        const bool fitsGroups =
            model.flatGroups.empty() || model.flatGroups.size() == attempt.file->shards.size();
        if (fitsGroups && attempt.file->rankCount() == model.dataRanks) return attempt.file;
        if (!firstReadable) firstReadable = attempt.file;
    }
    return firstReadable;  // with MiCS or sequence parallelism, the counts rightly differ
}

std::vector<RankSet::Holder> placeByRank(Reading& reading, const std::vector<Attempt>& attempts, int count) {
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
        if (isAbsent(holders[expected.rank])) names.push_back(fileNameOf(expected));
    }
    if (names.empty()) return;
    const LossPtr loss = rank.reading.lose(missingFiles(rank.folder(), names));
    std::ranges::replace_if(holders, isAbsent, RankSet::Holder{nullptr, loss});
}

/// torch.save records the file's name inside the zip, which gives renamed ranks away.
bool wasRenamed(const OptimizerFile& file, const SavedRun& run) {
    const auto savedAs = parseRankFileName(file.savedName + ".pt");
    const auto namedAs = parseRankFileName(file.path.filename());
    if (!savedAs || !namedAs) return false;
    return savedAs->rank != namedAs->rank ||
           (run.grid.models.size() > 1 && savedAs->modelRank != namedAs->modelRank);
}

void rejectStrangers(const ModelRank& rank, RankSet& shards) {
    const OptimizerFile& reference = *shards.reference();
    const size_t groups =
        rank.model.flatGroups.empty() ? reference.shards.size() : rank.model.flatGroups.size();
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        const OptimizerFile* file = shards.file(dataRank);
        if (file == nullptr) continue;
        if (wasRenamed(*file, rank.run)) {
            shards.lose(dataRank, Code::RenamedRank,
                        fmt::format("was saved as {}.pt: rank files were swapped or renamed. "
                                    "Give each its own name back.",
                                    file->savedName));
        } else if (file->kind != reference.kind || file->shardCounts != reference.shardCounts) {
            shards.reject(dataRank,
                          fmt::format("it is one of {} ranks, or of another stage, where {} were expected",
                                      file->rankCount(), shards.size()));
        } else if (file->shards.size() != groups) {
            shards.reject(dataRank, fmt::format("it has {} flat groups where {} were expected",
                                                file->shards.size(), groups));
        }
    }
}

double adamStepOf(const OptimizerFile& file) {
    return file.step && std::isfinite(*file.step) ? *file.step : 0;
}

/// Adam's count restarts when a run resumes without it, so the model's own count decides only if some rank
/// has it. Otherwise the most common does, and of those the latest.
double expectedStep(const ModelFile& model, const std::map<double, int>& votes) {
    const double ofModel =
        static_cast<double>(model.step.value_or(0)) - static_cast<double>(model.skippedSteps);
    if (votes.contains(ofModel)) return ofModel;
    const auto hasFewer = [](const auto& a, const auto& b) { return a.second < b.second; };
    return std::max_element(votes.rbegin(), votes.rend(), hasFewer)->first;
}

void rejectOtherSteps(const ModelFile& model, RankSet& shards) {
    std::map<double, int> votes;
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        if (const OptimizerFile* file = shards.file(dataRank)) ++votes[adamStepOf(*file)];
    }
    if (votes.size() < 2) return;
    const double expected = expectedStep(model, votes);
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        const OptimizerFile* file = shards.file(dataRank);
        if (file == nullptr || adamStepOf(*file) == expected) continue;
        shards.lose(dataRank, Code::OtherStep,
                    fmt::format("is from another step: its optimizer is at step {}, and the rest at step {}. "
                                "Copy this step's file again, or use an earlier step.",
                                adamStepOf(*file), expected));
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

void RankSet::lose(int dataRank, Code code, std::string_view fault) {
    const fs::path path = file(dataRank)->path;
    holders_[dataRank] = {nullptr, reading_.lose({code, fmt::format("{} {}", path.string(), fault), path})};
}

void RankSet::reject(int dataRank, std::string_view evidence) {
    const std::string fault =
        fmt::format("is from another run: {}. Copy this run's file again, or use an earlier step.", evidence);
    lose(dataRank, Code::ForeignRank, fault);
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
    const auto reference = chooseReference(attempts, rank.model);
    auto holders =
        placeByRank(rank.reading, attempts, reference ? reference->rankCount() : rank.model.dataRanks);
    const bool usesPrefix =
        attempts.empty() ? rank.run.facts.precision == DType::BF16 : !attempts[0].named.prefix.empty();
    loseAbsent(rank, usesPrefix, holders);

    RankSet shards(rank.reading, std::move(holders), reference);
    if (reference) {
        refuseMisfit(rank, *reference, attempts.size());
        rejectStrangers(rank, shards);
        rejectOtherSteps(rank.model, shards);
    }
    return shards;
}

}  // namespace lens::deepspeed
