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

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/deepspeed/ordered_match.h"
#include "core/model/derived.h"

namespace lens::deepspeed {
namespace {

/// An expert group holds the experts of one expert-parallel rank, and a dense group none.
bool mayBeInGroup(const Tensor& tensor, const OptimizerGroup& group, const Experts& experts, int expertRank) {
    const int64_t expertRanks = std::max<int64_t>(group.expertRanks().value_or(1), 1);
    const std::optional<int64_t> trainedOn = experts.rankOf(tensor.name, expertRanks);
    return group.holdsExperts ? trainedOn == expertRank % expertRanks : !trainedOn;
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
    const auto matches = matchInOrder(std::move(candidates));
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
    const pickle::Value saved = rank.model.optimizer;
    if (saved.contains("fp32_groups_flat") || saved.contains("fp32_groups") || saved.contains("state")) {
        return true;
    }
    // With experts it has files of its own, which ZeRO writes too, but empty.
    const RankFiles& files = rank.run.files;
    const Json& zeroStage = zeroSetting(rank.model.config, "stage");
    return files.has(RankFile::Role::ExpertOptimizer) && !files.has(RankFile::Role::Optimizer) &&
           (zeroStage.is_null() || zeroStage == 0);
}

bool Stage0Reader::addMasters(const ModelRank& rank, const Experts& experts) {
    const std::vector<RankFile> expertFiles = rank.filesOf(RankFile::Role::ExpertOptimizer);
    if (expertFiles.empty() && rank.model.archive) addOptimizer(rank, experts, *rank.model.archive, 0);
    for (const RankFile& file : expertFiles) {
        try {
            addOptimizer(rank, experts, TorchArchive(rank.reading.open(file.path)), file.rank);
        } catch (const Error& error) {
            rank.reading.report(damageIn(file.path, error));
        }
    }
    if (!expertFiles.empty()) reportMissingExpertRanks(rank, expertFiles);
    return isComplete_ && rank.reading.hasGroups();
}

void Stage0Reader::addOptimizer(const ModelRank& rank, const Experts& experts, const TorchArchive& archive,
                                int expertRank) {
    const UnshardedOptimizer optimizer = readUnshardedOptimizer(archive);
    std::vector<std::vector<UnnamedEntry>> entries(optimizer.groups.size());
    for (size_t index = 0; index < entries.size(); ++index) {
        const OptimizerGroup& group = optimizer.groups[index];
        if (expertRank > 0 && !group.holdsExperts) continue;  // each rank repeats the dense groups
        const int64_t declared = std::min<int64_t>(group.expertRanks().value_or(1), rank.model.dataRanks);
        expertRanks_ = std::max(expertRanks_, static_cast<int>(declared));
        entries[index] = findEntries(rank, optimizer, index, [&](const Tensor& tensor) {
            return mayBeInGroup(tensor, group, experts, expertRank);
        });
        tally(rank, entries[index]);
    }

    const int64_t unmatched = assignEntries(rank, optimizer.groups, entries);
    // A plain optimizer has no entry for a parameter that never had a gradient, frozen or not.
    if (unmatched > 0 || optimizer.isPlain) isComplete_ = false;
    if (unmatched > 0 && !optimizer.isPlain) {
        const std::string message =
            fmt::format("{} saves its master weights without names, "
                        "and {} of them could not be matched to one tensor for certain. "
                        "Those tensors keep their 16-bit values.",
                        archive.file()->path().string(), unmatched);
        rank.reading.report({Code::UnmatchedMasters, message});
    }
}

void Stage0Reader::tally(const ModelRank& rank, const std::vector<UnnamedEntry>& entries) {
    for (const UnnamedEntry& entry : entries) {
        if (entry.candidates.empty()) ++withoutTensor_;
        // Moments match any tensor of their shape, so only their number can show that one is missing.
        const SourcePtr& moment = entry.states[State::ExpAvg];
        if (moment && !entry.states[State::Weights] && rank.run.facts.grid.pipeline > 1) {
            distinctEntries_[moment->shape()].insert(sampleOf(*moment, moment->dtype()));
        }
    }
}

void Stage0Reader::reportMissingExpertRanks(const ModelRank& rank, const std::vector<RankFile>& present) {
    for (int expertRank = 0; expertRank < expertRanks_; ++expertRank) {
        if (std::ranges::count(present, expertRank, &RankFile::rank) > 0) continue;
        const RankFile expected{
            .role = RankFile::Role::ExpertOptimizer, .rank = expertRank, .modelRank = rank.number};
        const fs::path file = rank.folder() / fileNameOf(expected);
        const std::string message =
            file.string() + " is missing, so its experts have no masters. Copy it there.";
        rank.reading.report(Finding(Code::MissingRank, message, file).asWarning());
        isComplete_ = false;
    }
}

void Stage0Reader::reportUnclaimed(const ModelRank& rank) const {
    std::map<Shape, int64_t> tensorCounts;
    for (const Tensor& tensor : rank.table) ++tensorCounts[tensor.weights().shape()];
    int64_t surplus = 0;
    for (const auto& [shape, samples] : distinctEntries_) {
        surplus += std::max<int64_t>(std::ssize(samples) - tensorCounts[shape], 0);
    }
    if (surplus == 0 && withoutTensor_ == 0) return;
    const std::string message =
        fmt::format("The optimizer in {} trains {} that no layer file holds: "
                    "a layer_NN-model_states.pt is missing. Copy it there.",
                    rank.folder().string(), plural(std::max(surplus, withoutTensor_), "tensor"));
    rank.reading.report({Code::MissingLayer, message});
}

}  // namespace lens::deepspeed
