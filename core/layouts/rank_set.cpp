#include "core/layouts/rank_set.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lens {
namespace {

struct Attempt {
    std::shared_ptr<const OptimizerFile> file;
    std::string error;
};

std::vector<Attempt> openAll(Reading& reading, const std::vector<RankFile>& files, bool withNames) {
    std::vector<Attempt> attempts(files.size());
    reading.job().parallelFor(std::ssize(files), [&](int64_t index, int /*worker*/) {
        try {
            attempts[index].file =
                std::make_shared<OptimizerFile>(reading.open(files[index].path), withNames);
        } catch (const Error& error) {
            attempts[index].error = error.what();
        }
    });
    return attempts;
}

/// No vote: the leftovers of a larger run can outnumber the real ranks.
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
    return firstReadable;
}

}  // namespace

RankSet::RankSet(Reading& reading, const RankFiles& files, int modelRank, const ModelFile& model)
    : reading_(reading) {
    const std::vector<RankFile> found = files.with(RankFile::Role::Optimizer, modelRank);
    const std::vector<Attempt> attempts = openAll(reading, found, model.flatGroups.empty());
    reference_ = chooseReference(attempts, model);
    ranks_.resize(reference_ ? reference_->rankCount() : model.dataRanks);

    std::vector<RankFile> leftovers;
    for (size_t i = 0; i < found.size(); ++i) {
        if (found[i].rank >= size()) {
            leftovers.push_back(found[i]);
            continue;
        }
        CheckpointFile listed = found[i].listed();
        Rank& rank = ranks_[found[i].rank];
        rank.file = attempts[i].file;
        if (rank.file) {
            for (const FlatShard& shard : rank.file->shards)
                listed.flatGroups.push_back(shard.states[State::Weights]->count());
        } else {
            rank.loss = reading.lose("damaged-file", attempts[i].error, found[i].path);
        }
        reading.list(std::move(listed));
    }
    warnOfLeftovers(reading, leftovers);

    const auto isAbsent = [](const Rank& rank) { return !rank.file && !rank.loss; };
    const bool usesPrefix =
        found.empty() ? reading.checkpoint().precision == DType::BF16 : !found[0].prefix.empty();
    std::vector<std::string> absent;
    for (int rank = 0; rank < size(); ++rank) {
        if (!isAbsent(ranks_[rank])) continue;
        absent.push_back(fmt::format("{}zero_pp_rank_{}_mp_rank_{:02}_optim_states.pt",
                                     usesPrefix ? "bf16_" : "", rank, modelRank));
    }
    if (!absent.empty())
        std::ranges::replace_if(ranks_, isAbsent,
                                Rank{nullptr, loseMissingFiles(reading, files.folder(), absent)});

    rejectStrangers(model);
    rejectOtherSteps(model);
}

void RankSet::rejectStrangers(const ModelFile& model) {
    for (int rank = 0; rank < size(); ++rank) {
        const OptimizerFile* own = file(rank);
        if (own == nullptr) continue;
        // torch.save records the file's name inside the zip, which gives renamed ranks away.
        const auto savedAs = parseRankFileName(own->savedName + ".pt");
        const auto namedAs = parseRankFileName(own->path.filename());
        const bool modelRankMatters =
            reading_.checkpoint().grid.tensor * reading_.checkpoint().grid.pipeline > 1;
        const size_t groupCount =
            model.flatGroups.empty() ? reference_->shards.size() : model.flatGroups.size();
        if (savedAs && namedAs &&
            (savedAs->rank != rank || (modelRankMatters && savedAs->modelRank != namedAs->modelRank))) {
            lose(rank, "renamed-rank",
                 fmt::format("was saved as {}.pt: rank files were swapped or renamed. Give each its "
                             "own name back.",
                             own->savedName));
        } else if (own->kind != reference_->kind || own->shardCounts != reference_->shardCounts) {
            reject(rank, fmt::format("it is one of {} ranks, or of another stage, where {} were expected",
                                     own->rankCount(), size()));
        } else if (own->shards.size() != groupCount) {
            reject(rank, fmt::format("it has {} flat groups where {} were expected", own->shards.size(),
                                     groupCount));
        }
    }
}

void RankSet::rejectOtherSteps(const ModelFile& model) {
    const auto stepOf = [](const OptimizerFile& file) {
        return file.step && std::isfinite(*file.step) ? *file.step : 0;
    };
    std::map<double, int> votes;
    for (const Rank& rank : ranks_) {
        if (rank.file) ++votes[stepOf(*rank.file)];
    }
    if (votes.size() < 2) return;
    // Adam's count restarts when a run resumes without it, so the model's own count only decides if it is
    // there.
    double expected = static_cast<double>(model.step.value_or(0)) - static_cast<double>(model.skippedSteps);
    if (!votes.contains(expected)) {
        expected = std::max_element(votes.rbegin(), votes.rend(), [](auto a, auto b) {
                       return a.second < b.second;
                   })->first;
    }
    for (int rank = 0; rank < size(); ++rank) {
        if (file(rank) == nullptr || stepOf(*file(rank)) == expected) continue;
        lose(rank, "other-step",
             fmt::format("is from another step: its optimizer is at step {}, and the rest at step {}. "
                         "Copy this step's file again, or use an earlier step.",
                         stepOf(*file(rank)), expected));
    }
}

void RankSet::reject(int rank, std::string_view evidence) {
    lose(rank, "foreign-rank",
         fmt::format("is from another run: {}. Copy this run's file again, or use an earlier step.",
                     evidence));
}

void RankSet::lose(int rank, std::string code, std::string_view fault) {
    const fs::path path = file(rank)->path;
    ranks_[rank] = {nullptr,
                    reading_.lose(std::move(code), fmt::format("{} {}", path.string(), fault), path)};
}

}  // namespace lens
