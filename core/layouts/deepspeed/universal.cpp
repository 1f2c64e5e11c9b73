#include "core/layouts/deepspeed/universal.h"

#include "core/base/error.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

SourcePtr readUniversalFile(const ModelRank& rank, const fs::path& path, const Shape& sliceShape) {
    const TorchArchive archive(rank.reading.open(path));
    rank.reading.list({.path = path, .role = "universal tensor"});
    const bool isBare = TorchArchive::isTensor(archive.root());
    const auto tensor = archive.tensor(isBare ? archive.root() : archive.root()["param"]);
    if (!tensor) {
        throw Error(Code::DamagedFile, "{} should hold a tensor, and does not. Convert the checkpoint again.",
                    path.string());
    }
    SourcePtr source = stored(*tensor);
    if (!isBare && (rank.run.grid.tensorRanks > 1 || source->shape() == sliceShape)) return source;

    // Old converters leave a tiny parameter's padding at the end of a bare tensor.
    const int64_t surplus = source->count() - elementCount(sliceShape);
    if (isBare && surplus >= 0 && surplus < rank.model.dataRanks) return excerpt(source, 0, sliceShape);
    if (archive.root()["vocab_tensor"].isTrue()) return source;  // cut to the real vocabulary
    throw Error(Code::DamagedFile,
                "{} holds a tensor of shape {} where the model has {}. Convert the checkpoint again.",
                path.string(), formatShape(source->shape()), formatShape(sliceShape));
}

std::vector<OptimizerGroup> readUniversalGroups(const ModelRank& rank) {
    const fs::path path = rank.folder() / "zero" / "optimizer_state.pt";
    try {
        const TorchArchive archive(openInput(path));
        rank.reading.list({.path = path, .role = "optimizer settings"});
        return readOptimizerGroups(archive, archive.root()["param_groups"]);
    } catch (const Error& error) {
        rank.reading.lose(damageIn(path, error));
        return {};
    }
}

/// The converter copies neither expert files nor layer files.
void requireWhatWasNotConverted(const ModelRank& rank) {
    const ModelFile& model = rank.model;
    if (!model.expertCounts.empty() || model.flatGroups.empty()) {
        throw Error(Code::UnsupportedLayout,
                    "{} is a universal checkpoint with experts, or with no list of parameters, "
                    "so it cannot be told complete. Open the checkpoint that it was converted from.",
                    rank.folder().string())
            .inFile(rank.folder());
    }
    if (model.moduleIsInLayerFiles && !rank.run.files.has(RankFile::Role::Layer) &&
        !model.bufferNames.empty()) {
        const std::string message =
            fmt::format("{} lacks the pipeline's buffers, as the converter does not copy layer files. "
                        "Copy them there from the original.",
                        rank.folder().string());
        rank.reading.report({Code::MissingLayer, message, {}, model.bufferNames});
    }
}

/// The converter trusts the slice maps, which are wrong under round robin. Null if that did no harm.
LossPtr loseIfScrambled(const ModelRank& rank) {
    const bool wasDealt = zeroSetting(rank.model.config, "round_robin_gradients") == true;
    if (!wasDealt || rank.run.isStage3 || rank.model.dataRanks == 1) return nullptr;
    const std::string message =
        fmt::format("{} was converted from a run with round_robin_gradients, "
                    "which DeepSpeed's converter scrambles. Open the original checkpoint.",
                    rank.folder().string());
    return rank.reading.lose({Code::Scrambled, message, rank.folder()});
}

}  // namespace

void UniversalReader::addMasters(const ModelRank& rank) {
    requireWhatWasNotConverted(rank);
    if (!scrambled_) scrambled_ = loseIfScrambled(rank);
    if (!groups_) groups_ = readUniversalGroups(rank);

    for (int64_t index = 0; index < std::ssize(rank.model.flatGroups); ++index) {
        const int group = rank.reading.groupNumber(groupOfMember(*groups_, index).settings);
        for (const NamedShape& member : rank.model.flatGroups[index]) {
            rank.reading.job().throwIfCancelled();
            States& whole = states_[member.name];
            if (!whole[State::Weights]) whole = readStates(rank, member);

            Tensor& tensor = rank.table[member.name];
            const SourcePtr copy = tensor.states[State::Module];
            tensor.states = whole;
            tensor.group = group;
            if (copy && (copy->shape() == tensor.weights().shape() || rank.run.grid.tensorRanks > 1)) {
                tensor.states[State::Module] = copy;
            }
        }
    }
}

States UniversalReader::readStates(const ModelRank& rank, const NamedShape& member) const {
    States states;
    if (scrambled_) {
        states[State::Weights] = missing(scrambled_, DType::F32, member.shape);
        return states;
    }
    if (!isPlainName(member.name)) {
        throw Error(Code::DamagedFile,
                    "{} names a parameter '{}', which is no folder's name. Do not trust this checkpoint.",
                    rank.model.path.string(), member.name)
            .inFile(rank.model.path);
    }
    for (const State state : kOptimizerStates) {
        const std::string_view stem = state == State::Weights ? "fp32" : nameOf(state);
        const fs::path path = rank.folder() / "zero" / member.name / fmt::format("{}.pt", stem);
        if (state != State::Weights && !nameExists(path)) continue;
        try {
            states[state] = readUniversalFile(rank, path, member.shape);
        } catch (const Error& error) {
            states[state] = missing(rank.reading.lose(damageIn(path, error)), DType::F32, member.shape);
        }
    }
    return states;
}

}  // namespace lens::deepspeed
