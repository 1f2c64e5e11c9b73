#include "core/layouts/stage3.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "core/base/checked.h"
#include "core/formats/container.h"
#include "core/formats/zip_reader.h"
#include "core/layouts/flat_groups.h"
#include "core/layouts/swap_files.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

int64_t pieceOf(const Shape& shape, int rankCount) {
    return ceilDivide(elementCount(shape), rankCount);
}

/// One rank's model file, reduced to its frozen pieces.
struct FrozenPieces {
    fs::path file;
    std::unordered_map<std::string, SourcePtr> byName;
    LossPtr loss;
};

void readFrozenPieces(const ModelPart& part, FrozenPieces& pieces) {
    if (!part.model.frozenShapes || part.model.frozenShapes->empty()) {
        // Nothing here is needed, so a glance at the file's two ends will do.
        const InputFile file(pieces.file);
        if (detectContainer(file) == Container::TorchZip) verifyZipIsComplete(file);
        return;
    }
    const TorchArchive archive(part.reading.open(pieces.file));
    const auto savedAs = parseRankFileName(archive.savedName() + ".pt");
    if (savedAs && savedAs->rank != parseRankFileName(pieces.file.filename())->rank) {
        throw Error("{} was saved as {}.pt: rank files were swapped or renamed. Give each its own name back.",
                    pieces.file.string(), archive.savedName());
    }
    for (NamedTensor& piece : findTensors(archive, archive.root()["frozen_param_fragments"]).tensors) {
        pieces.byName.emplace(std::move(piece.name), stored(std::move(piece.tensor)));
    }
}

std::vector<FrozenPieces> readModelFilesOfAllRanks(const ModelPart& part, int rankCount) {
    std::vector<FrozenPieces> ranks(rankCount);
    std::vector<RankFile> leftovers;
    for (const RankFile& file : part.files.with(RankFile::Role::Stage3Model, part.modelRank)) {
        if (file.rank >= rankCount) {
            leftovers.push_back(file);
            continue;
        }
        ranks[file.rank].file = file.path;
        part.reading.list(file.listed());
    }
    warnOfLeftovers(part.reading, leftovers);

    part.reading.job().parallelFor(rankCount, [&](int64_t rank, int /*worker*/) {
        try {
            if (!ranks[rank].file.empty()) readFrozenPieces(part, ranks[rank]);
        } catch (const Error& error) {
            ranks[rank].loss = part.reading.lose("damaged-file", error.what(), ranks[rank].file);
        }
    });

    std::vector<std::string> absent;
    for (int rank = 0; rank < rankCount; ++rank) {
        if (ranks[rank].file.empty())
            absent.push_back(
                fmt::format("zero_pp_rank_{}_mp_rank_{:02}_model_states.pt", rank, part.modelRank));
    }
    const LossPtr loss =
        absent.empty() ? nullptr : loseMissingFiles(part.reading, part.files.folder(), absent);
    for (FrozenPieces& rank : ranks) {
        if (rank.file.empty()) rank.loss = loss;
    }
    return ranks;
}

SourcePtr joinFrozen(const ModelPart& part, std::vector<FrozenPieces>& ranks, const NamedShape& frozen,
                     LossPtr& quantized) {
    const int64_t length = pieceOf(frozen.shape, static_cast<int>(ranks.size()));
    DType dtype = part.reading.checkpoint().precision.value_or(DType::F32);
    std::vector<SourcePtr> pieces;
    for (FrozenPieces& rank : ranks) {
        SourcePtr piece = rank.byName[frozen.name];
        const bool isCodes = piece && (piece->dtype() == DType::I8 || piece->dtype() == DType::U8);
        if (isCodes && part.table.find(frozen.name + ".absmax") == nullptr) {
            if (!quantized) {
                quantized = part.reading.lose(
                    "quantized",
                    fmt::format("{} holds frozen weights as quantized 8-bit codes, whose scales "
                                "DeepSpeed does not save. Leave them out with --exclude-frozen, and take "
                                "them from the base model.",
                                rank.file.string()),
                    rank.file);
            }
            return missing(quantized, part.reading.checkpoint().precision.value_or(DType::F32), frozen.shape);
        }
        if (piece && piece->count() == length) {
            dtype = piece->dtype();
            pieces.push_back(window(piece, 0, {length}));
            continue;
        }
        if (!rank.loss) {
            rank.loss = part.reading.lose(
                "damaged-file",
                fmt::format("{} should hold {} elements of the frozen {}, but has {}. Leave frozen "
                            "weights out with --exclude-frozen, and take them from the base model.",
                            rank.file.string(), length, frozen.name, piece ? piece->count() : 0),
                rank.file);
        }
        pieces.emplace_back();
    }
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
        if (!pieces[rank]) pieces[rank] = missing(ranks[rank].loss, dtype, {length});
    }
    return striped(std::make_shared<Stripes>(std::move(pieces)), 0, frozen.shape);
}

}  // namespace

void addStage3Module(const ModelPart& part) {
    part.addModuleTensors(part.model.module, part.model.path());
    const auto& buffers = part.model.bufferNames;
    const std::unordered_set<std::string> isBuffer =
        buffers ? std::unordered_set(buffers->begin(), buffers->end()) : std::unordered_set<std::string>{};
    for (Tensor& tensor : part.table) {
        if (tensor.states[State::Module] && tensor.weights().count() == 0 && !isBuffer.contains(tensor.name))
            tensor.states = {};
    }
}

void addStage3Masters(const ModelPart& part, RankSet& ranks) {
    const std::vector<NamedShapes>& subGroups = part.model.flatGroups;
    if (subGroups.empty()) {
        throw Error("{} has no list of parameters, as with DeepSpeed 0.5 and older, or a save with no "
                    "optimizer. Load and "
                    "save it with a newer DeepSpeed.",
                    part.model.path().string());
    }
    std::vector<int64_t> lengths(subGroups.size());
    for (size_t index = 0; index < subGroups.size(); ++index) {
        for (const NamedShape& member : subGroups[index])
            lengths[index] = checkedAdd(lengths[index], pieceOf(member.shape, ranks.size()));
        for (int rank = 0; rank < ranks.size(); ++rank) {
            if (ranks.file(rank) == nullptr) continue;
            const FlatShard& shard = ranks.file(rank)->shards[index];
            const int64_t found = shard.states[State::Weights]->count();
            if (found != lengths[index] && !shard.isSwappedOut()) {
                ranks.reject(rank, fmt::format("its flat group {} has {} elements where the model needs {}",
                                               index, found, lengths[index]));
            }
        }
    }

    std::vector<int> everyRank(ranks.size());
    std::iota(everyRank.begin(), everyRank.end(), 0);
    for (size_t index = 0; index < subGroups.size(); ++index) {
        std::array<std::shared_ptr<const Stripes>, kStates.size()> stripes;
        for (const State state : {State::Weights, State::ExpAvg, State::ExpAvgSq}) {
            auto shards =
                collectShards(ranks, everyRank, std::vector(ranks.size(), lengths[index]), [&](int rank) {
                    const FlatShard& shard = ranks.file(rank)->shards[index];
                    return shard.isSwappedOut() && lengths[index] > 0
                               ? readSwapFile(part, ranks, rank, shard, state, lengths[index])
                               : shard.states[state];
                });
            if (!shards.empty())
                stripes[static_cast<size_t>(state)] = std::make_shared<Stripes>(std::move(shards));
        }
        const bool hasSettings = ranks.reference() != nullptr && index < ranks.reference()->groups.size();
        const int group =
            part.reading.groupNumber(hasSettings ? ranks.reference()->groups[index].settings : Group{});
        int64_t offset = 0;
        for (const auto& [name, shape] : subGroups[index]) {
            States states;
            for (const State state : kStates) {
                if (const auto& held = stripes[static_cast<size_t>(state)])
                    states[state] = striped(held, offset, shape);
            }
            part.addMaster(name, states, group);
            offset += pieceOf(shape, ranks.size());
        }
    }
}

void addStage3Frozen(const ModelPart& part, int rankCount) {
    std::vector<FrozenPieces> ranks = readModelFilesOfAllRanks(part, rankCount);
    LossPtr quantized;
    for (const NamedShape& frozen : part.model.frozenShapes.value_or(NamedShapes{})) {
        Tensor& tensor = part.table[frozen.name];
        if (tensor.group >= 0) continue;  // frozen after the optimizer was built, so it has a master
        tensor.states[State::Weights] = tensor.states[State::Module] =
            joinFrozen(part, ranks, frozen, quantized);
    }
}

}  // namespace lens
