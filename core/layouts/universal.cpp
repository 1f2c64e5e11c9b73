#include "core/layouts/universal.h"

#include "core/io/folder.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

SourcePtr readUniversalFile(const ModelPart& part, const fs::path& path, const Shape& sliceShape) {
    const TorchArchive archive(part.reading.open(path));
    part.reading.list({.path = path, .role = "universal tensor"});
    const bool isBare = TorchArchive::isTensor(archive.root());
    const auto tensor = archive.tensor(isBare ? archive.root() : archive.root()["param"]);
    if (!tensor)
        throw Error("{} should hold a tensor, and does not. Convert the checkpoint again.", path.string());
    SourcePtr source = stored(*tensor);
    if (!isBare && (part.reading.checkpoint().grid.tensor > 1 || source->shape() == sliceShape))
        return source;

    // Old converters leave a tiny parameter's padding at the end of a bare tensor; Megatron's cut the
    // vocabulary's.
    const int64_t surplus = source->count() - elementCount(sliceShape);
    if (isBare && surplus >= 0 && surplus < part.model.dataRanks) return window(source, 0, sliceShape);
    if (archive.root()["vocab_tensor"].isTrue()) return source;
    throw Error("{} holds a tensor of shape {} where the model has {}. Convert the checkpoint again.",
                path.string(), formatShape(source->shape()), formatShape(sliceShape));
}

std::vector<OptimizerGroup> readUniversalGroups(const ModelPart& part) {
    const fs::path path = part.files.folder() / "zero" / "optimizer_state.pt";
    try {
        const TorchArchive archive(openInput(path));
        part.reading.list({.path = path, .role = "optimizer settings"});
        return readOptimizerGroups(archive, archive.root()["param_groups"]);
    } catch (const Error& error) {
        part.reading.lose("damaged-file", error.what(), path);
        return {};
    }
}

}  // namespace

bool UniversalReader::recognizes(const fs::path& tagFolder) {
    return isFolder(tagFolder / "zero");
}

void UniversalReader::addMasters(const ModelPart& part) {
    const std::string folder = part.files.folder();
    const bool isPipeline = part.model.moduleIsInLayerFiles;
    if (!part.model.expertCounts.empty() || part.model.flatGroups.empty()) {
        throw Error(
            "{} is a universal checkpoint with experts, or with no list of parameters, so it cannot be told "
            "complete. Open the checkpoint that it was converted from.",
            folder);
    }
    if (isPipeline && !part.files.has(RankFile::Role::Layer) && part.model.bufferNames &&
        !part.model.bufferNames->empty()) {
        part.reading.blockExport(
            "missing-layer",
            fmt::format("{} lacks the pipeline's buffers, as the converter does not copy "
                        "layer files. Copy them there from the original.",
                        folder),
            *part.model.bufferNames);
    }
    const bool isStage3 = part.files.has(RankFile::Role::Stage3Model);
    if (!scrambled_ && !isStage3 && part.model.dataRanks > 1 &&
        zeroSetting(part.model.config, "round_robin_gradients") == true) {
        scrambled_ =
            part.reading.lose("scrambled",
                              fmt::format("{} was converted from a run with round_robin_gradients, which "
                                          "DeepSpeed's converter scrambles. Open the original checkpoint.",
                                          folder),
                              folder);
    }
    if (!groups_) groups_ = readUniversalGroups(part);

    for (size_t index = 0; index < part.model.flatGroups.size(); ++index) {
        const auto key = static_cast<int64_t>(index);
        const int group = part.reading.groupNumber(groupOfMember(*groups_, key).settings);
        for (const NamedShape& member : part.model.flatGroups[index]) {
            part.reading.job().throwIfCancelled();
            Tensor& tensor = part.table[member.name];
            SourcePtr copy = tensor.states[State::Module];
            tensor.states = statesOf(part, member);
            const bool copyFits = copy && (copy->shape() == tensor.weights().shape() ||
                                           part.reading.checkpoint().grid.tensor > 1);
            if (copyFits) tensor.states[State::Module] = std::move(copy);
            tensor.group = group;
        }
    }
}

const States& UniversalReader::statesOf(const ModelPart& part, const NamedShape& member) {
    States& states = states_[member.name];
    if (states[State::Weights]) return states;
    if (scrambled_) {
        states[State::Weights] = missing(scrambled_, DType::F32, member.shape);
        return states;
    }
    if (!isPlainName(member.name)) {
        throw Error("{} names a parameter '{}', which is no folder's name. Do not trust this checkpoint.",
                    part.model.path().string(), member.name);
    }
    for (const State state : {State::Weights, State::ExpAvg, State::ExpAvgSq}) {
        const fs::path path = part.files.folder() / "zero" / member.name /
                              fmt::format("{}.pt", state == State::Weights ? "fp32" : nameOf(state));
        if (state != State::Weights && !nameExists(path)) continue;
        try {
            states[state] = readUniversalFile(part, path, member.shape);
        } catch (const Error& error) {
            states[state] =
                missing(part.reading.lose("damaged-file", error.what(), path), DType::F32, member.shape);
        }
    }
    return states;
}

}  // namespace lens
