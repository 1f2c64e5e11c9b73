#include "core/layouts/torch/dcp.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/formats/pickle_json.h"
#include "core/formats/tensor_walk.h"
#include "core/layouts/torch/dcp_catalogue.h"
#include "core/layouts/torch/dcp_files.h"
#include "core/layouts/torch/pieces.h"

namespace lens::torch {
namespace {

struct OpenDcp {
    DcpMetadata metadata;
    std::vector<DataFile> files;
};

class Chunks final : public BoxList {
public:
    Chunks(std::shared_ptr<const OpenDcp> dcp, const DcpMetadata::Item& item, DType dtype)
        : dcp_(std::move(dcp)), item_(item), dtype_(dtype) {}

    std::vector<Box> boxes() const override {
        const std::vector<Shape>& shapes = dcp_->metadata.shapes;
        std::vector<Box> boxes;
        boxes.reserve(item_.chunks.size());
        for (const DcpMetadata::Chunk& chunk : item_.chunks)
            boxes.push_back({shapes[chunk.corner], shapes[chunk.shape]});
        return boxes;
    }

    SourcePtr valuesOf(size_t box) const override {
        const DcpMetadata::Chunk& chunk = item_.chunks[box];
        const DataFile& file = dcp_->files[chunk.file];
        const Shape& shape = dcp_->metadata.shapes[chunk.shape];
        if (file.loss) return missing(file.loss, dtype_, shape);
        if (liesInImage(dcp_->metadata, chunk, dtype_)) return file.image.at(item_.key);
        return archived(file.input, chunk.bytes, dtype_, shape);
    }

    bool isLost(size_t box) const override { return dcp_->files[item_.chunks[box].file].loss != nullptr; }

private:
    std::shared_ptr<const OpenDcp> dcp_;
    const DcpMetadata::Item& item_;
    DType dtype_;
};

Json valueOfItem(const OpenDcp& dcp, const DcpMetadata::Item& item) {
    constexpr int64_t kLargestSetting = 16 * limits::kMiB;
    const DcpMetadata::Chunk& chunk = item.chunks.front();
    const DataFile& file = dcp.files[chunk.file];
    if (file.loss || chunk.bytes.count > kLargestSetting) return nullptr;
    const TorchArchive archive(file.input, chunk.bytes);
    // A group lists all its parameters. Nothing else is wanted in full.
    constexpr size_t kMostShown = 50;
    const bool isOfGroups = item.key.find("param_groups") != std::string::npos;
    return pickle::toJson(archive.root(), isOfGroups ? limits::kTensors / 10 : kMostShown);
}

/// Unless it flattens the state, torch cuts only the tensors at the top level into chunks.
bool isPickledModel(const OpenDcp& dcp, const DcpMetadata::Item& item) {
    const DataFile& file = dcp.files[item.chunks.front().file];
    if (item.path.size() > 1 || file.loss || isExtraStateName(item.key)) return false;
    try {
        const TorchArchive archive(file.input, item.chunks.front().bytes);
        const FoundTensors found = findTensors(archive, archive.root());
        return std::ranges::any_of(found.tensors, isNamedLikeAParameter, &NamedTensor::name) ||
               std::ranges::any_of(found.unsupported, isNamedLikeAParameter,
                                   &FoundTensors::Unsupported::name);
    } catch (const Error&) {
        return false;  // a check finds the damage
    }
}

}  // namespace

SavedState readDcp(Reading& reading, const SaveFolder& save, bool holdsModel) {
    Catalogue catalogue = readCatalogue(reading, save);
    const auto dcp = std::make_shared<OpenDcp>();
    dcp->files = openDataFiles(reading, save, catalogue);
    dcp->metadata = std::move(catalogue.metadata);

    LossPtr causeOfHoles;
    if (catalogue.gap && holdsModel) {
        reading.report(*catalogue.gap);
        causeOfHoles = std::make_shared<const Loss>(*catalogue.gap);
    } else if (catalogue.gap) {
        causeOfHoles = reading.lose(*catalogue.gap);
    }

    SavedState state{.mayLackLastRanks = catalogue.isOfEachRank};
    for (const std::string& file : dcp->metadata.files)
        state.ranks = std::max(state.ranks, FileName::parse(file).value_or(FileName()).rank + 1);
    Joiner joiner(reading, save.path(), causeOfHoles);
    for (const DcpMetadata::Item& item : dcp->metadata.items) {
        Entry& entry = state.entries.emplace_back(Entry{item.path});
        const std::optional<DType> dtype = findDType(&DTypeInfo::torchName, item.dtype);
        if (!item.isTensor() && isPickledModel(*dcp, item)) {
            entry.obstacle =
                "it is a state dict that one rank pickled whole, as with flatten_state_dict=False";
        } else if (!item.isTensor()) {
            entry.readValue = [dcp, &item] { return valueOfItem(*dcp, item); };
        } else if (!dtype) {
            entry.obstacle = fmt::format("its dtype, {}, is unknown", item.dtype);
        } else if (const auto dispute = catalogue.disputes.find(item.key);
                   dispute != catalogue.disputes.end()) {
            joiner.lose(entry, *dtype, item.shape, dispute->second);
        } else {
            joiner.join(entry, *dtype, item.shape, std::make_shared<Chunks>(dcp, item, *dtype));
        }
    }
    return state;
}

}  // namespace lens::torch
