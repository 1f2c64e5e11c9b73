// Without ZeRO, the optimizer's entries have no names. Each is given the tensors that it may belong to: those
// whose 16-bit copy is what its master rounds to, by a few samples; or, with no master, those of its shape.
//
//     model:     0 norm1 = [1, 1]      1 linear = [.5, .25]      2 norm2 = [1, 1]
//     masters:   [1.001, .999] -> {0, 2}      [.5001, .2502] -> {1}      [.998, 1.002] -> {0, 2}
//
// Order then settles what it can, here 0, 1, 2. What stays ambiguous keeps its 16-bit values. A match is
// marked as inferred, so that an export proves it on all elements.

#include "core/layouts/deepspeed/stage0.h"

#include <algorithm>
#include <optional>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/deepspeed/ordered_match.h"

namespace lens::deepspeed {
namespace {

fs::path fileOf(const Source& copy) {
    fs::path file;
    copy.visitParts(copy.whole(), [&](const Part& part) {
        if (part.storage != nullptr) file = part.storage->file().path();
    });
    return file;
}

Finding strayMaster(const fs::path& optimizerFile, const Tensor& tensor) {
    const fs::path copyFile = fileOf(*tensor.states[State::Module]);
    const std::string cause = copyFile == optimizerFile
                                  ? "The file is damaged"
                                  : fmt::format("This file or {} is damaged, or from another step or run",
                                                copyFile.filename().string());
    const std::string message =
        fmt::format("{} has a master that does not round to the 16-bit copy of {}, nor to any other. {}. "
                    "Copy it again, or use an earlier step.",
                    optimizerFile.string(), tensor.name, cause);
    return blocking({Code::MasterMismatch, message, optimizerFile, {tensor.name}});
}

/// There is a file for each rank of the widest expert group, and it also holds a rank of any narrower one. Of
/// 4 files, those are the ranks 0 1 0 1 of 2; or, data first, 0 0 1 1.
int64_t rankInGroup(const UnshardedOptimizer& optimizer, const OptimizerGroup& group, int fileRank,
                    bool dataFirst) {
    const auto widthOf = [](const OptimizerGroup& of) {
        return std::max<int64_t>(of.expertRanks().value_or(1), 1);
    };
    if (!dataFirst) return fileRank % widthOf(group);
    const int64_t widest = widthOf(*std::ranges::max_element(optimizer.groups, {}, widthOf));
    return fileRank / (widest / widthOf(group));
}

bool isStray(const UnnamedEntry& entry) {
    return !entry.candidates && entry.states[State::Weights];
}

std::vector<UnnamedEntry> findEntriesOfFile(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                            size_t index, int fileRank, Trainables& trainables) {
    const OptimizerGroup& group = optimizer.groups[index];
    const auto findIn = [&](bool dataFirst) {
        const int64_t expertRank =
            group.holdsExperts ? rankInGroup(optimizer, group, fileRank, dataFirst) : 0;
        return findEntries(rank, optimizer, index, trainables.searchFor(group, expertRank));
    };
    const bool dataFirst = member(rank.model.config, "use_data_before_expert_parallelism") == true;
    std::vector<UnnamedEntry> entries = findIn(dataFirst);
    if (!group.holdsExperts || std::ranges::none_of(entries, isStray)) return entries;
    // Older model files have no config to tell the order of the ranks, but the masters do.
    std::vector<UnnamedEntry> others = findIn(!dataFirst);
    return std::ranges::none_of(others, isStray) ? others : entries;
}

void assignEntry(const ModelRank& rank, States states, size_t index, const Group& settings) {
    const Tensor tensor = rank.table.at(index);
    const bool hasMaster = states[State::Weights] != nullptr;
    if (!hasMaster) {
        if (tensor.group >= 0) return;  // an earlier pipeline stage has its moments
        states[State::Weights] = tensor.states[State::Module];
    }
    for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
        if (states[moment] && states[moment]->shape() != tensor.weights().shape()) states[moment] = nullptr;
    }
    rank.addMaster(tensor.name, states, rank.reading.groupNumber(settings), hasMaster);
}

/// Returns how many entries found no tensor for certain.
int64_t assignEntries(const ModelRank& rank, const std::vector<OptimizerGroup>& groups,
                      const std::vector<std::vector<UnnamedEntry>>& entries) {
    std::vector<std::vector<Candidates>> candidates(groups.size());
    for (size_t group = 0; group < groups.size(); ++group) {
        for (const UnnamedEntry& entry : entries[group]) candidates[group].push_back(entry.candidates);
    }
    const auto matches = matchInOrder(candidates);
    int64_t unmatched = 0;
    for (size_t group = 0; group < groups.size(); ++group) {
        for (size_t member = 0; member < entries[group].size(); ++member) {
            if (const auto& match = matches[group][member]) {
                assignEntry(rank, entries[group][member].states, *match, groups[group].settings);
            } else {
                ++unmatched;
            }
        }
    }
    return unmatched;
}

}  // namespace

bool hasUnshardedOptimizer(const ModelRank& rank) {
    if (rank.model.holdsOptimizer()) return true;
    // With experts it has files of its own, which ZeRO writes too, but empty.
    const RankFiles& files = rank.run.files;
    const Json& zeroStage = zeroSetting(rank.model.config, "stage");
    return files.has(RankFile::Role::ExpertOptimizer) && !files.has(RankFile::Role::Optimizer) &&
           (zeroStage.is_null() || zeroStage == 0);
}

bool Stage0Reader::addMasters(const ModelRank& rank, const Experts& experts) {
    const std::vector<RankFile> expertFiles = rank.filesOf(RankFile::Role::ExpertOptimizer);
    if (!trainables_) trainables_.emplace(rank);
    trainables_->beginStage(rank, experts);
    if (expertFiles.empty() && rank.model.archive) {
        addOptimizer(rank, readUnshardedOptimizer(*rank.model.archive), 0);
    }
    for (const RankFile& file : expertFiles) {
        try {
            const TorchArchive archive = openRankFile(rank.reading, file);
            const UnshardedOptimizer optimizer = readUnshardedOptimizer(archive);
            rank.reading.hear({file.path, rank.number, claimsOf(optimizer), {}, !optimizer.isPlain});
            addOptimizer(rank, optimizer, file.rank);
        } catch (const Error& error) {
            rank.reading.report(damageIn(file.path, error));
        }
    }
    if (!expertFiles.empty() || expertRanks_ > 1) reportMissingExpertRanks(rank, expertFiles);
    return isComplete_ && rank.reading.hasGroups();
}

void Stage0Reader::addOptimizer(const ModelRank& rank, const UnshardedOptimizer& optimizer, int expertRank) {
    if (!optimizer.isPlain) hasMasters_ = true;
    if (optimizer.isPlain && rank.model.moduleIsInLayerFiles) census_.addStage(optimizer);
    if (optimizer.isPlain && (rank.model.moduleIsInLayerFiles || !rank.model.expertCounts.empty()))
        rank.reading.cannotProve("the step of each layer's or expert's file");
    std::vector<std::vector<UnnamedEntry>> entries(optimizer.groups.size());
    for (size_t index = 0; index < entries.size(); ++index) {
        const OptimizerGroup& group = optimizer.groups[index];
        if (expertRank > 0 && !group.holdsExperts) continue;  // each rank repeats the dense groups
        const int64_t declared = std::min<int64_t>(group.expertRanks().value_or(1), rank.model.dataRanks);
        expertRanks_ = std::max(expertRanks_, static_cast<int>(declared));
        entries[index] = findEntriesOfFile(rank, optimizer, index, expertRank, *trainables_);
    }

    const int64_t unmatched = assignEntries(rank, optimizer.groups, entries);
    // A plain optimizer has no entry for a parameter that never had a gradient, frozen or not.
    if (unmatched > 0 || optimizer.isPlain) isComplete_ = false;
    if (unmatched > 0 && !optimizer.isPlain) {
        const std::string message =
            fmt::format("{} saves its master weights without names, "
                        "and {} of them could not be matched to one tensor for certain. "
                        "Those tensors keep their 16-bit values.",
                        optimizer.archive.file()->path().string(), unmatched);
        rank.reading.report({Code::UnmatchedMasters, message});
        explainStrays(rank, optimizer, entries);
    }
}

/// A master that rounds to nothing may be of a parameter outside the model. But if a tensor that it fits has
/// no master either, one of the two is wrong.
void Stage0Reader::explainStrays(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                 const std::vector<std::vector<UnnamedEntry>>& entries) {
    int searchesLeft = 16;  // each goes through all tensors
    for (size_t index = 0; index < entries.size(); ++index) {
        const OptimizerGroup& group = optimizer.groups[index];
        for (const UnnamedEntry& entry : entries[index]) {
            if (!isStray(entry)) continue;
            const CopySearch& search = *entry.search;
            const std::optional<int64_t> offset = entry.strayOffset;
            const auto likeliest = searchesLeft-- > 0
                                       ? search.likeliestFor(*entry.states[State::Weights], offset)
                                       : std::nullopt;
            const bool isClose = likeliest && likeliest->isClose;
            if (rank.model.moduleIsInLayerFiles) {
                census_.addStrayMaster(rank.model.path,
                                       isClose ? fileOf(search.copyOf(likeliest->index)) : fs::path());
            } else if (isClose || (likeliest && (!offset || group.holdsExperts))) {
                rank.reading.distrust(
                    strayMaster(optimizer.archive.file()->path(), rank.table.at(likeliest->index)));
                return;
            }
        }
    }
}

void Stage0Reader::reportMissingExpertRanks(const ModelRank& rank, const std::vector<RankFile>& present) {
    std::set<int> presentRanks;
    for (const RankFile& file : present) presentRanks.insert(file.rank);
    if (present.empty()) presentRanks.insert(0);  // the model file stood in for it
    for (int expertRank = 0; expertRank < expertRanks_; ++expertRank) {
        if (presentRanks.contains(expertRank)) continue;
        const RankFile expected{
            .role = RankFile::Role::ExpertOptimizer, .rank = expertRank, .modelRank = rank.number};
        const fs::path file = rank.folder() / fileNameOf(expected);
        const std::string message = fmt::format("{} is missing, so its experts have no {}. Copy it there.",
                                                file.string(), hasMasters_ ? "masters" : "moments");
        const Finding absence(Code::MissingRank, message, file);
        if (hasMasters_) {
            rank.reading.distrust(absence);
        } else {
            rank.reading.report(absence.asWarning());
        }
        isComplete_ = false;
    }
}

}  // namespace lens::deepspeed
