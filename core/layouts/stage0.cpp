#include "core/layouts/stage0.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "core/layouts/optimizer_state.h"
#include "core/layouts/ordered_match.h"
#include "core/model/nodes.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

/// An optimizer entry. A plain optimizer's has moments only.
struct Entry {
    States states;
    Candidates tensors;  // indices into the table
};

/// The tensors that one group's entries may belong to.
class Unnamed {
public:
    Unnamed(const ModelPart& part, const std::function<bool(const Tensor&)>& mayBelong) : table_(part.table) {
        const std::vector<std::string> buffers = part.model.bufferNames.value_or(std::vector<std::string>{});
        std::unordered_set<const Source*> seen;
        for (size_t index = 0; index < table_.size(); ++index) {
            const Tensor& tensor = table_.at(index);
            const SourcePtr& copy = tensor.states[State::Module];
            if (copy && isCastTarget(copy->dtype()) && std::ranges::count(buffers, tensor.name) == 0 &&
                mayBelong(tensor) && seen.insert(copy.get()).second) {
                indices_.push_back(index);
            }
        }
    }

    const Source& copyOf(size_t index) const { return *table_.at(index).states[State::Module]; }

    Candidates withShape(const Shape& shape) const {
        return select([&](size_t index) { return copyOf(index).shape() == shape; });
    }

    /// Those whose 16-bit copy is what the master, from `offset` on, rounds to.
    Candidates roundedFrom(const SourcePtr& master, int64_t offset, const Shape* shape) {
        std::map<std::pair<DType, int64_t>, std::string> masterSamples;
        return select([&](size_t index) {
            const Source& copy = copyOf(index);
            if (shape != nullptr ? copy.shape() != *shape
                                 : copy.count() == 0 || copy.count() > master->count() - offset)
                return false;
            std::string& rounded = masterSamples[{copy.dtype(), copy.count()}];
            if (rounded.empty()) rounded = sampleOf(*window(master, offset, {copy.count()}), copy.dtype());
            if (!samples_.contains(index)) samples_[index] = sampleOf(copy, copy.dtype());
            return samples_[index] == rounded;
        });
    }

private:
    /// A tensor that has a master is a candidate only if no other is: it is then tied across pipeline stages.
    Candidates select(const std::function<bool(size_t)>& fits) const {
        Candidates unclaimed;
        Candidates claimed;
        for (const size_t index : indices_) {
            if (fits(index)) (table_.at(index).group < 0 ? unclaimed : claimed).push_back(index);
        }
        return unclaimed.empty() ? claimed : unclaimed;
    }

    const TensorTable& table_;
    std::vector<size_t> indices_;
    std::unordered_map<size_t, std::string> samples_;
};

States statesIn(const TorchArchive& archive, pickle::Value master, pickle::Value moments) {
    States states;
    for (const auto& [state, value] :
         {std::pair(State::Weights, master), std::pair(State::ExpAvg, moments["exp_avg"]),
          std::pair(State::ExpAvgSq, moments["exp_avg_sq"])}) {
        if (auto tensor = archive.tensor(value); tensor && isFloating(tensor->dtype))
            states[state] = stored(std::move(*tensor));
    }
    return states;
}

/// Where the 16-bit tensors are still views of their group's flat buffer, their offsets are the master's too.
std::map<std::pair<int64_t, std::string>, int64_t> offsetsInFlatBuffers(const ModelFile& model,
                                                                        int64_t flatCount) {
    std::map<std::pair<int64_t, std::string>, int64_t> counts;
    for (const auto& [name, view] : model.module.tensors) {
        if (view.storage->bytes() == flatCount * sizeOf(view.dtype))
            counts[{view.offset, name}] = elementCount(view.shape);
    }
    return counts;
}

std::vector<Entry> splitFusedGroup(const ModelPart& part, Unnamed& unnamed, const States& flat) {
    const SourcePtr& master = flat[State::Weights];
    const auto views = offsetsInFlatBuffers(part.model, master->count());
    std::vector<Entry> entries;
    size_t previous = 0;
    for (int64_t offset = 0; offset < master->count();) {
        part.reading.job().throwIfCancelled();
        Entry& entry = entries.emplace_back(Entry{.tensors = unnamed.roundedFrom(master, offset, nullptr)});
        if (entry.tensors.empty()) break;
        const auto isViewHere = [&](size_t index) {
            return views.contains({offset, part.table.at(index).name});
        };
        if (std::ranges::any_of(entry.tensors, isViewHere))
            std::erase_if(entry.tensors, std::not_fn(isViewHere));

        // Constant tensors of several sizes can match; the next in the model's order sets the size.
        const auto next = std::ranges::upper_bound(entry.tensors, previous);
        previous = next != entry.tensors.end() ? *next : entry.tensors.front();
        const Shape shape = unnamed.copyOf(previous).shape();
        std::erase_if(entry.tensors, [&](size_t index) { return unnamed.copyOf(index).shape() != shape; });
        for (const State state : kStates) {
            if (flat[state] && flat[state]->count() == master->count())
                entry.states[state] = window(flat[state], offset, shape);
        }
        offset += elementCount(shape);
    }
    return entries;
}

bool isUnsharded(pickle::Value optimizer) {
    return optimizer.contains("fp32_groups_flat") || optimizer.contains("fp32_groups") ||
           optimizer.contains("state");
}

}  // namespace

bool hasUnshardedOptimizer(const ModelPart& part) {
    const Json& stage = zeroSetting(part.model.config, "stage");
    return isUnsharded(part.model.archive.root()["optimizer"]) ||
           (part.files.has(RankFile::Role::ExpertOptimizer) && !part.files.has(RankFile::Role::Optimizer) &&
            (stage.is_null() || stage == 0));
}

bool Stage0Reader::addMasters(const ModelPart& part, const Experts& experts) {
    const std::vector<RankFile> expertFiles =
        part.files.with(RankFile::Role::ExpertOptimizer, part.modelRank);
    if (expertFiles.empty()) addOptimizer(part, experts, part.model.archive, 0);
    for (const RankFile& file : expertFiles) {
        try {
            addOptimizer(part, experts, TorchArchive(part.reading.open(file.path)), file.rank);
        } catch (const Error& error) {
            part.reading.blockExport("damaged-file", error.what(), {}, file.path);
        }
    }
    const int expertRanks = part.reading.checkpoint().grid.expert;
    for (int rank = 0; rank < expertRanks && !expertFiles.empty(); ++rank) {
        if (std::ranges::count(expertFiles, rank, &RankFile::rank) > 0) continue;
        const fs::path file = part.files.folder() /
                              fmt::format("expp_rank_{}_mp_rank_{:02}_optim_states.pt", rank, part.modelRank);
        part.reading.warn("missing-rank",
                          file.string() + " is missing, so its experts have no masters. Copy it there.", {},
                          file);
        isComplete_ = false;
    }
    return isComplete_ && !part.reading.checkpoint().groups.empty();
}

void Stage0Reader::addOptimizer(const ModelPart& part, const Experts& experts, const TorchArchive& archive,
                                int expertRank) {
    const pickle::Value wrapper = archive.root()["optimizer"];
    const pickle::Value optimizer = wrapper.contains("state") ? wrapper : wrapper["optimizer_state_dict"];
    auto state = readOptimizerState(optimizer["state"]);
    const std::vector<OptimizerGroup> groups = readOptimizerGroups(archive, optimizer["param_groups"]);

    std::vector<std::vector<Entry>> entries(groups.size());
    std::vector<std::vector<Candidates>> candidates(groups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
        const OptimizerGroup& group = groups[index];
        if (expertRank > 0 && !group.holdsExperts)
            continue;  // every expert-parallel rank repeats the dense groups
        const int64_t expertRanks = group.expertRanks().value_or(1);
        int& widest = part.reading.checkpoint().grid.expert;
        widest = static_cast<int>(
            std::clamp<int64_t>(expertRanks, widest, std::max(widest, part.model.dataRanks)));
        Unnamed unnamed(part, [&](const Tensor& tensor) {
            const auto rank = experts.rankOf(tensor.name, expertRanks);
            return group.holdsExperts ? rank == expertRank % std::max<int64_t>(expertRanks, 1) : !rank;
        });

        const States flat = statesIn(archive, wrapper["fp32_groups_flat"].at(index),
                                     group.members.empty() ? pickle::Value() : state[group.members[0]]);
        if (flat[State::Weights]) entries[index] = splitFusedGroup(part, unnamed, flat);
        for (size_t member = 0; !flat[State::Weights] && member < group.members.size(); ++member) {
            part.reading.job().throwIfCancelled();
            const States states =
                statesIn(archive, wrapper["fp32_groups"].at(index).at(member), state[group.members[member]]);
            if (const SourcePtr& master = states[State::Weights]) {
                entries[index].push_back({states, unnamed.roundedFrom(master, 0, &master->shape())});
            } else if (const SourcePtr& moment = states[State::ExpAvg]) {
                entries[index].push_back({states, unnamed.withShape(moment->shape())});
                if (part.reading.checkpoint().grid.pipeline > 1)
                    distinctEntries_[moment->shape()].insert(sampleOf(*moment, moment->dtype()));
            }
        }
        for (const Entry& entry : entries[index]) {
            candidates[index].push_back(entry.tensors);
            withoutTensor_ += entry.tensors.empty() ? 1 : 0;
        }
    }

    const auto matches = matchInOrder(std::move(candidates));
    for (size_t index = 0; index < groups.size(); ++index) {
        for (size_t member = 0; member < entries[index].size(); ++member) {
            const auto& match = matches[index][member];
            if (!match) continue;
            const Tensor tensor = part.table.at(*match);
            States states = entries[index][member].states;
            const bool hasMaster = states[State::Weights] != nullptr;
            if (!hasMaster && tensor.group >= 0) continue;
            if (!hasMaster) states[State::Weights] = tensor.states[State::Module];
            for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
                if (states[moment] && states[moment]->shape() != tensor.weights().shape())
                    states[moment] = nullptr;
            }
            part.addMaster(tensor.name, states, part.reading.groupNumber(groups[index].settings), hasMaster);
        }
    }
    int64_t unmatched = 0;
    for (const auto& group : matches) unmatched += std::count(group.begin(), group.end(), std::nullopt);
    // A plain optimizer has no entry for a parameter that never had a gradient, frozen or not.
    isComplete_ &= unmatched == 0 && !wrapper.contains("state");
    if (unmatched > 0 && !wrapper.contains("state")) {
        part.reading.warn(
            "unmatched-masters",
            fmt::format(
                "{} saves its master weights without names, and {} of them could not be matched to one "
                "tensor for certain. Those tensors keep their 16-bit values.",
                archive.file()->path().string(), unmatched));
    }
}

void Stage0Reader::reportUnclaimed(Reading& reading, const TensorTable& table) const {
    std::map<Shape, int64_t> tensorCounts;
    for (const Tensor& tensor : table) ++tensorCounts[tensor.weights().shape()];
    int64_t surplus = 0;
    for (const auto& [shape, samples] : distinctEntries_)
        surplus += std::max<int64_t>(std::ssize(samples) - tensorCounts[shape], 0);
    if (surplus == 0 && withoutTensor_ == 0) return;
    const fs::path& folder = reading.checkpoint().location.path;
    reading.blockExport(
        "missing-layer",
        fmt::format(
            "The optimizer in {} trains {} that no layer file holds: a layer_NN-model_states.pt is missing. "
            "Copy it there, or add its node's folder with --also.",
            folder.string(), plural(std::max(surplus, withoutTensor_), "tensor")));
}

}  // namespace lens
