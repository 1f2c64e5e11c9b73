#include "core/layouts/classify.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "core/model/nodes.h"

namespace lens {

void classify(TensorTable& table, const std::vector<const ModelFile*>& stages, bool mastersAreNamed) {
    std::unordered_set<std::string> buffers;
    std::unordered_set<std::string> frozen;
    for (const ModelFile* model : stages) {
        if (model->bufferNames) buffers.insert(model->bufferNames->begin(), model->bufferNames->end());
        for (const NamedShape& member : model->frozenShapes.value_or(NamedShapes{}))
            frozen.insert(member.name);
    }
    const ModelFile& first = *stages[0];
    for (Tensor& tensor : table) {
        const bool hasData = tensor.states[State::Weights] != nullptr;
        if (frozen.contains(tensor.name)) {
            tensor.kind = TensorKind::Frozen;
        } else if (tensor.group >= 0 || !hasData) {
            tensor.kind = TensorKind::Parameter;
        } else if (buffers.contains(tensor.name) || !isFloating(tensor.weights().dtype())) {
            tensor.kind = TensorKind::Buffer;
        } else if (mastersAreNamed && !first.frozenShapes) {
            // With no list of buffers it may be either, and only a buffer survives --exclude-frozen.
            tensor.kind = first.bufferNames ? TensorKind::Frozen : TensorKind::Buffer;
        }
    }
}

void dropUnsaved(const ModelPart& part, bool isFirstRanksFile) {
    std::vector<std::string> unsaved;
    for (const Tensor& tensor : part.table) {
        if (!tensor.states[State::Weights]) unsaved.push_back(tensor.name);
    }
    part.table.removeIf([](const Tensor& tensor) { return !tensor.states[State::Weights]; });
    if (part.modelRank > 0) return;

    const bool hasBuffers = std::ranges::count(part.table, TensorKind::Buffer, &Tensor::kind) > 0;
    if (!isFirstRanksFile && (hasBuffers || !unsaved.empty())) {
        for (const Tensor& tensor : part.table) {
            if (tensor.kind == TensorKind::Buffer) unsaved.push_back(tensor.name);
        }
        const fs::path file = part.files.folder() / "zero_pp_rank_0_mp_rank_00_model_states.pt";
        return part.reading.blockExport(
            "missing-rank",
            fmt::format("{} is missing or damaged, and it alone has the model's buffers and ties. "
                        "Copy it there, or add its node's folder with --also.",
                        file.string()),
            std::move(unsaved), file);
    }
    if (part.model.frozenEntryIsNone && part.reading.checkpoint().stage >= 2) {
        part.reading.warn(
            "frozen-not-saved",
            "This checkpoint was saved with exclude_frozen_parameters: any frozen weights are not "
            "in it, and must come from the base model.",
            std::move(unsaved));
    } else if (!unsaved.empty()) {
        part.reading.warn(
            "not-saved",
            "ZeRO-3 saved no data for some names, which are left out: they were frozen, outside the "
            "optimizer, or tied in a way that DeepSpeed missed. Take them from the base model.",
            std::move(unsaved));
    }
}

void reportPrecision(Reading& reading) {
    std::vector<std::string> narrow;
    bool anyMaster = false;
    DType dtype = DType::F32;
    for (const Tensor& tensor : reading.checkpoint().tensors) {
        if (tensor.kind != TensorKind::Parameter || tensor.isAlias()) continue;
        anyMaster |= tensor.group >= 0;
        if (sizeOf(tensor.weights().dtype()) != 2 || tensor.weights().count() == 0 ||
            tensor.weights().mayBeLost())
            continue;
        narrow.push_back(tensor.name);
        dtype = tensor.weights().dtype();
    }
    if (narrow.empty()) return;
    std::string message =
        anyMaster
            ? fmt::format("{} saved in {} only, with no fp32 master.",
                          plural(std::ssize(narrow), "parameter") + (narrow.size() == 1 ? " was" : " were"),
                          nameOf(dtype))
            : fmt::format("Only the {} copy of the weights exists: the optimizer's fp32 masters were deleted "
                          "or never saved.",
                          nameOf(dtype));
    reading.warn("16-bit-only", message + " An fp32 export of them is no more precise.",
                 anyMaster ? std::move(narrow) : std::vector<std::string>{});
}

}  // namespace lens
