// Adam counts its steps, and the model file the run's. A sound run's counts can differ too: Adam's restarts
// when the run resumes without it, and some trainers reset the run's. So a difference alone is a warning, and
// it takes a second witness to refuse.

#include "core/layouts/deepspeed/step_count.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/formats/zip_reader.h"
#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/deepspeed/origins.h"
#include "core/layouts/steps.h"

namespace lens::deepspeed {
namespace {

/// A torch scheduler, which is in the model file, keeps the rates that it last gave the optimizer.
bool contradictsScheduler(const OptimizerFile& shard, const ModelFile& model) {
    return std::ranges::any_of(shard.groups, [&](const OptimizerGroup& group) {
        const auto index = static_cast<size_t>(group.settings.index);
        const std::optional<double> rate = group.settings.learningRate;
        return rate && index < model.scheduledRates.size() && model.scheduledRates[index] != *rate;
    });
}

bool haveSameChecksums(const fs::path& a, const fs::path& b) {
    const auto isSame = [](const StoragePtr& x, const StoragePtr& y) {
        return x->crc() == y->crc() && (x->crc() || x->bytes() == 0);
    };
    return std::ranges::equal(readZipDirectory(openInput(a)), readZipDirectory(openInput(b)), isSame);
}

/// The step beside this one that has the very same shard, under a model file of another step.
std::optional<std::string> stepCopiedFrom(const ModelRank& rank, const OptimizerFile& shard) {
    for (const Location::Step& other : stepsAround(rank.folder(), isTagFolder)) {
        rank.reading.job().throwIfCancelled();
        try {
            if (other.path == rank.folder()) continue;
            if (!haveSameChecksums(shard.path, other.path / shard.path.filename())) continue;
            const ModelFile model = readModelFile(openInput(other.path / rank.model.path.filename()));
            if (model.step != rank.model.step) return other.path.string();
        } catch (const Error&) {
            continue;  // that step's faults are not this one's
        }
    }
    return std::nullopt;
}

/// Empty if there is none.
std::string secondWitness(const ModelRank& rank, const OptimizerFile& shard) {
    if (contradictsScheduler(shard, rank.model)) return "their learning rates differ too";
    const std::optional<int64_t> tagged = stepOfTag(rank.folder());
    if (tagged > rank.model.step && static_cast<double>(*tagged) == shard.step) {
        return "the folder's name agrees with the optimizer";
    }
    const auto origin = stepCopiedFrom(rank, shard);
    return origin ? fmt::format("{} holds the very same file", *origin) : "";
}

}  // namespace

void holdShardsAgainstStep(const ModelRank& rank, const RankSet& shards) {
    const OptimizerFile* shard = shards.reference();
    const ModelFile& model = rank.model;
    if (shard == nullptr || !shard->countsSteps || !model.step) return;
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        const OptimizerFile* other = shards.file(dataRank);
        if (other != nullptr && other->step != shard->step) return;  // the vote names the odd one
    }
    const double step = shard->step.value_or(0);
    const bool mayCountOneMore = isOlderThan(model.version, {0, 14, 0});
    if (step == model.optimizerSteps() || (mayCountOneMore && step == model.optimizerSteps() + 1)) return;

    const std::string difference =
        fmt::format("{} and the other shards are at optimizer step {}, where {} is at step {}",
                    shard->path.string(), step, model.path.filename().string(), model.optimizerSteps());
    if (const std::string witness = secondWitness(rank, *shard); !witness.empty()) {
        const std::string message = fmt::format(
            "{}, and {}: some are from another step. Copy this save's files again, or use an earlier step.",
            difference, witness);
        rank.reading.distrust(blocking({Code::OtherStep, message, shard->path}));
    } else {
        const std::string message = fmt::format("{}. Unless training was resumed with a fresh optimizer or "
                                                "step count, they are from another step.",
                                                difference);
        rank.reading.report(Finding(Code::OtherStep, message, shard->path).asWarning());
    }
}

}  // namespace lens::deepspeed
