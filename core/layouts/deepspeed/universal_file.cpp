// The converter concatenates whatever its rules do not name, be it a norm that every rank has whole or a
// fused weight. It loses nothing by that, and records the axis. So the slices are recovered, and then joined
// like those of any other checkpoint.

#include "core/layouts/deepspeed/universal_file.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/formats/universal_layout.h"
#include "core/layouts/deepspeed/auto_tp.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// torch.save records the file's name inside the zip.
void distrustIfRenamed(Reading& reading, const TorchArchive& archive) {
    const fs::path& path = archive.file()->path();
    const std::string& savedAs = archive.savedName();
    if (savedAs == path.stem() || std::ranges::count(kOptimizerStates, savedAs, universalStemOf) == 0) return;
    const std::string message = fmt::format(
        "{} was saved as {}.pt: state files were swapped or renamed. Give each its own name back.",
        path.string(), savedAs);
    reading.distrust({Code::RenamedRank, message, path});
}

/// Nothing if they do not join on that axis.
std::optional<Shape> concatenatedShape(const std::vector<Shape>& shapes, size_t axis) {
    Shape whole = shapes[0];
    if (axis >= whole.size()) return std::nullopt;
    whole[axis] = 0;
    for (const Shape& shape : shapes) {
        if (shape.size() != whole.size()) return std::nullopt;
        whole[axis] = checkedAdd(whole[axis], shape[axis]);
    }
    return whole;
}

Slices cutApart(const SourcePtr& whole, size_t axis, const std::vector<Shape>& shapes) {
    Slices slices;
    int64_t first = 0;
    for (const Shape& shape : shapes) {
        slices.push_back(slice(whole, axis, {first, shape[axis]}));
        first += shape[axis];
    }
    return slices;
}

/// The tensor, if some rule of the converter's makes it of such slices; else null.
SourcePtr asJoinOf(const ModelRank& rank, pickle::Value record, const SourcePtr& whole,
                   const std::vector<Shape>& shapes) {
    const Shape& found = whole->shape();
    const bool isReplica = !record.contains("cat_dim") && !record.contains("sub_param_shape");
    if ((isReplica || shapes.size() == 1) && found == shapes[0]) return whole;
    std::optional<Shape> stacked = concatenatedShape(shapes, 0);
    if (!stacked || found.empty()) return nullptr;
    if (!isReplica && (found == stacked || found == concatenatedShape(shapes, 1))) return whole;

    const bool isView = record.contains("sub_param_shape") && found.size() > stacked->size();
    if (isView && whole->count() == elementCount(*stacked)) return excerpt(whole, 0, *stacked);

    // AutoTP never pads a vocabulary, so what was cut from it was real.
    const bool mayBeCut = record["vocab_tensor"].isTrue() && !usesAutoTp(rank.model);
    stacked->front() = std::min(stacked->front(), found[0]);
    return mayBeCut && found == stacked ? whole : nullptr;
}

}  // namespace

fs::path universalFileOf(const ModelRank& rank, const std::string& name, State state) {
    return rank.folder() / universalFileName(name, universalStemOf(state));
}

Slices readUniversalFile(const ModelRank& rank, const fs::path& path, const std::vector<Shape>& sliceShapes) {
    const TorchArchive archive(rank.reading.open(path));
    rank.reading.list({.path = path, .role = "universal tensor"});
    distrustIfRenamed(rank.reading, archive);
    const pickle::Value record = archive.root();
    const bool isBare = TorchArchive::isTensor(record);
    const auto tensor = archive.tensor(isBare ? record : record["param"]);
    if (!tensor) {
        throw Error(Code::DamagedFile, "{} should hold a tensor, and does not. Convert the checkpoint again.",
                    path.string());
    }

    const SourcePtr whole = stored(*tensor);
    const size_t ranks = sliceShapes.size();
    if (isBare) {
        // Old converters leave a tiny parameter's padding at the end.
        const int64_t surplus = whole->count() - elementCount(sliceShapes[0]);
        if (ranks == 1 && surplus >= 0 && surplus < rank.model.dataRanks)
            return {excerpt(whole, 0, sliceShapes[0])};
    } else {
        const std::optional<int64_t> axis = record["cat_dim"].integer();
        const bool isPlain = axis && !record.contains("param_n_sub_params");
        if (isPlain && whole->shape() == concatenatedShape(sliceShapes, *axis))
            return cutApart(whole, *axis, sliceShapes);
        if (const SourcePtr joined = asJoinOf(rank, record, whole, sliceShapes)) return Slices(ranks, joined);
    }
    throw Error(Code::DamagedFile,
                "{} holds a tensor of shape {} where the model has {}{}. "
                "Open the checkpoint that it was converted from, or convert that again.",
                path.string(), formatShape(whole->shape()),
                ranks > 1 ? fmt::format("{} slices of ", ranks) : "", formatShape(sliceShapes[0]));
}

}  // namespace lens::deepspeed
