#include "core/layouts/deepspeed/gaps.h"

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/saved_tensors.h"

namespace lens::deepspeed {
namespace {

/// At stage 3 another rank's model file can stand in for the first's, but only for its parameters.
void reportLostFirstFile(const ModelRank& rank, std::vector<std::string> unsaved) {
    const fs::path file =
        rank.folder() / fileNameOf({.role = RankFile::Role::Stage3Model, .rank = 0, .modelRank = 0});
    const std::string message =
        fmt::format("{} is missing or damaged, and it alone has the model's buffers and ties. Copy it there.",
                    file.string());
    rank.reading.report({Code::MissingRank, message, file, std::move(unsaved)});
}

bool looksLikeTheModelButIsEmpty(const fs::path& path) {
    if (path.native().ends_with(kIndexSuffix) || !isFile(path)) return false;
    try {
        const FoundTensors found = tensorsInFile(openInput(path));
        return found.tensors.empty() || holdsPlaceholders(found.tensors);
    } catch (const Error&) {
        return false;  // not the file that was asked for
    }
}

}  // namespace

void dropUnsaved(const ModelRank& rank, int zeroStage) {
    const auto isUnsaved = [](const Tensor& tensor) { return !tensor.states[State::Weights]; };
    std::vector<std::string> unsaved;
    std::vector<std::string> buffers;
    for (const Tensor& tensor : rank.table) {
        if (isUnsaved(tensor)) {
            unsaved.push_back(tensor.name);
        } else if (tensor.kind == TensorKind::Buffer) {
            buffers.push_back(tensor.name);
        }
    }
    rank.table.removeIf(isUnsaved);
    if (rank.number > 0) return;

    const bool isStandIn = rank.run.isStage3 && parseRankFileName(rank.model.path.filename())->rank != 0;
    if (isStandIn && !(unsaved.empty() && buffers.empty())) {
        unsaved.insert(unsaved.end(), buffers.begin(), buffers.end());
        reportLostFirstFile(rank, std::move(unsaved));
    } else if (rank.model.frozenEntryIsNone && zeroStage >= 2) {
        const std::string message = "This checkpoint was saved with exclude_frozen_parameters: "
                                    "any frozen weights are not in it, and must come from the base model.";
        rank.reading.report({Code::FrozenNotSaved, message, {}, std::move(unsaved)});
    } else if (!unsaved.empty()) {
        const std::string message =
            "ZeRO-3 saved no data for some names, which are left out: "
            "they were frozen, outside the optimizer, or tied in a way that DeepSpeed missed. "
            "Take them from the base model.";
        rank.reading.report({Code::NotSaved, message, {}, std::move(unsaved)});
    }
}

void reportSixteenBitOnly(Reading& reading, const TensorTable& tensors) {
    std::vector<std::string> narrow;
    bool anyMaster = false;
    DType dtype = DType::F32;
    for (const Tensor& tensor : tensors) {
        if (tensor.kind != TensorKind::Parameter || tensor.isAlias()) continue;
        if (tensor.group >= 0) anyMaster = true;
        const Source& weights = tensor.weights();
        if (sizeOf(weights.dtype()) != 2 || weights.count() == 0 || weights.mayBeLost()) continue;
        narrow.push_back(tensor.name);
        dtype = weights.dtype();
    }
    if (narrow.empty()) return;

    constexpr std::string_view kConsequence = "An fp32 export of them is no more precise.";
    if (anyMaster) {
        const std::string message = fmt::format(
            "{} {} saved in {} only, with no fp32 master. {}", plural(std::ssize(narrow), "parameter"),
            narrow.size() == 1 ? "was" : "were", nameOf(dtype), kConsequence);
        reading.report({Code::SixteenBitOnly, message, {}, std::move(narrow)});
    } else {
        const std::string message =
            fmt::format("Only the {} copy of the weights exists: "
                        "the optimizer's fp32 masters were deleted or never saved. {}",
                        nameOf(dtype), kConsequence);
        reading.report({Code::SixteenBitOnly, message});
    }
}

void reportPlaceholderFiles(Reading& reading, const Location& location) {
    for (const fs::path& folder : location.sideFolders) {
        for (const std::string_view name : kEntryFiles) {
            const fs::path path = folder / name;
            if (!looksLikeTheModelButIsEmpty(path)) continue;
            const std::string message =
                fmt::format("{} holds ZeRO-3's empty placeholders, not weights: do not load it. "
                            "The weights are in {}, and an export rebuilds them.",
                            path.string(), location.path.filename().string());
            reading.report(Finding(Code::Placeholders, message, path).asWarning());
        }
    }
}

}  // namespace lens::deepspeed
