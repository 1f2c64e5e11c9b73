#include "core/layouts/deepspeed/universal_witnesses.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "core/base/error.h"
#include "core/layouts/deepspeed/likeness.h"
#include "core/layouts/deepspeed/pipeline.h"
#include "core/layouts/deepspeed/stage3.h"
#include "core/layouts/deepspeed/universal_file.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// Nothing if the file is absent or unreadable: no weights depend on it.
std::optional<double> stepSavedIn(const fs::path& file) {
    try {
        const TorchArchive archive(openInput(file));
        return archive.scalar(archive.root());
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// The first index below the last trained layer's that no trained layer has. Tied modules have no index, and
/// may stand at the front.
std::optional<int64_t> firstUntrainedLayer(const TensorTable& tensors) {
    std::set<int64_t> trained;
    std::set<std::string> tied;
    for (const Tensor& tensor : tensors) {
        if (const auto layer = layerIndexOf(tensor.name)) {
            trained.insert(*layer);
        } else {
            tied.insert(layerPrefixOf(tensor.name));
        }
    }
    if (trained.empty()) return std::nullopt;
    int64_t layer = std::min<int64_t>(*trained.begin(), std::ssize(tied));
    while (trained.contains(layer)) ++layer;
    return layer < *trained.rbegin() ? std::optional(layer) : std::nullopt;
}

}  // namespace

void holdAgainstFirstShards(const ModelRank& rank, const std::vector<SourcePtr>& shards,
                            const fs::path& settingsFile) {
    const int dataRanks = rank.model.dataRanks;
    for (size_t index = 0; index < std::min(shards.size(), rank.model.flatGroups.size()); ++index) {
        const NamedShapes& members = rank.model.flatGroups[index];
        if (!shards[index] || shards[index]->count() != bufferLengthOf(members, dataRanks)) continue;
        int64_t offset = 0;
        for (const auto& [name, shape] : members) {
            const SourcePtr stripe = excerpt(shards[index], offset, {stripeLengthOf(shape, dataRanks)});
            offset += stripe->count();
            const SourcePtr& master = rank.table.find(name)->states[State::Weights];
            if (master->shape() != shape || master->firstLoss() != nullptr) continue;
            if (seemsRoundedFrom(*excerpt(master, 0, stripe->shape()), *stripe)) continue;
            const fs::path file = universalFileOf(rank, name, State::Weights);
            const std::string message = fmt::format(
                "{} has other values than {} records for it: one of them is damaged, or of another "
                "parameter or step. Convert the checkpoint again.",
                file.string(), settingsFile.string());
            rank.reading.distrust({Code::MasterMismatch, message, file});
        }
    }
}

void holdStepsTogether(const ModelRank& rank, const NamedShapes& group) {
    std::map<double, std::vector<fs::path>> mastersByStep;
    for (const NamedShape& member : group) {
        fs::path master = universalFileOf(rank, member.name, State::Weights);
        const std::optional<double> step = stepSavedIn(master.parent_path() / "step.pt");
        if (step && *step >= 0) mastersByStep[*step].push_back(std::move(master));
    }
    const auto usual =
        std::ranges::max_element(mastersByStep, {}, [](const auto& entry) { return entry.second.size(); });
    for (const auto& [step, masters] : mastersByStep) {
        if (step == usual->first) continue;
        for (const fs::path& master : masters) {
            const std::string message =
                fmt::format("{} is from step {} by the step.pt beside it, and {} from step {}. "
                            "Convert the checkpoint again.",
                            master.string(), step, usual->second[0].string(), usual->first);
            rank.reading.distrust({Code::OtherStep, message, master});
        }
    }
}

bool lacksLayerFiles(const SavedRun& run) {
    return run.isUniversal && run.grid.first().moduleIsInLayerFiles && !run.files.has(RankFile::Role::Layer);
}

void reportUnconvertedLayers(Reading& reading, const SavedRun& run, const TensorTable& tensors) {
    const std::set<std::string_view> buffers = run.grid.bufferNames();
    const auto lacking = [&](std::string_view what) {
        return Finding(Code::MissingLayer,
                       fmt::format("{} {}, as the converter does not copy a pipeline's layer files. "
                                   "Copy them there from the original.",
                                   run.files.folder.string(), what));
    };
    if (!buffers.empty()) {
        Finding finding = lacking("lacks the model's buffers");
        finding.tensors = std::vector<std::string>(buffers.begin(), buffers.end());
        reading.report(std::move(finding));
    } else if (const auto layer = firstUntrainedLayer(tensors)) {
        // It may as well be a function, with nothing to lose, which only the user knows.
        reading.distrust(
            lacking(fmt::format("has nothing of layer {}, and lacks its weights if it was frozen", *layer)));
    } else {
        reading.report(lacking("lacks any weights that were frozen").asWarning());
    }
}

}  // namespace lens::deepspeed
