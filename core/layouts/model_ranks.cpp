#include "core/layouts/model_ranks.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/base/text.h"

namespace lens {
namespace {

RankFile::Role modelRoleIn(const RankFiles& files) {
    const bool isStage3 = files.has(RankFile::Role::Stage3Model);
    if (isStage3 && files.has(RankFile::Role::Model)) {
        throw Error("{} holds model files of stage 3 (zero_pp_rank_*_model_states.pt) and of a lower stage "
                    "(mp_rank_*_model_states.pt), "
                    "from two runs. Move the older run's away.",
                    files.folder().string());
    }
    if (!isStage3 && !files.has(RankFile::Role::Model)) {
        throw Error("{} is missing its model file (mp_rank_00_model_states.pt, or at stage 3 "
                    "zero_pp_rank_0_mp_rank_00_model_states.pt), "
                    "which alone names the tensors. Copy it there, or add its node's folder with --also.",
                    files.folder().string());
    }
    return isStage3 ? RankFile::Role::Stage3Model : RankFile::Role::Model;
}

/// At stage 3, any rank's file has the names and shapes.
std::unique_ptr<const ModelFile> openFirstReadable(Reading& reading, const std::vector<RankFile>& candidates,
                                                   std::string& error) {
    constexpr size_t kMostAttempts = 8;
    for (const RankFile& file : std::span(candidates).first(std::min(candidates.size(), kMostAttempts))) {
        try {
            return std::make_unique<ModelFile>(reading.open(file.path));
        } catch (const Error& failure) {
            if (error.empty()) error = failure.what();
        }
    }
    return nullptr;
}

std::vector<std::string> moduleNamesOf(const ModelFile& model) {
    std::vector<std::string> names;
    names.reserve(model.module.tensors.size());
    for (const NamedTensor& tensor : model.module.tensors) names.push_back(tensor.name);
    return names;
}

int tensorRanksOf(const ModelRanks& ranks, const RankFiles& files) {
    const ModelFile& first = ranks.first();
    if (ranks.models.size() == 1) return 1;
    if (first.tensorRanks) return *first.tensorRanks;
    int count = 1;
    if (files.has(RankFile::Role::Layer) || first.moduleIsInLayerFiles) {
        for (const RankFile& file : files.all()) {
            if (file.role == RankFile::Role::Layer) count = std::max(count, file.modelRank + 1);
        }
        return count;
    }
    // Tensor-parallel ranks repeat the same names, while pipeline stages each have their own.
    const std::vector<std::string> names = moduleNamesOf(first);
    while (count < std::ssize(ranks.models) &&
           (!ranks.models[count] || moduleNamesOf(*ranks.models[count]) == names))
        ++count;
    return count;
}

std::optional<DType> precisionOf(const ModelFile& model) {
    if (member(member(model.config, "bf16"), "enabled") == true ||
        member(member(model.config, "bfloat16"), "enabled") == true)
        return DType::BF16;
    if (member(member(model.config, "fp16"), "enabled") == true) return DType::F16;
    std::map<DType, int> votes;
    for (const NamedTensor& tensor : model.module.tensors) {
        if (isFloating(tensor.tensor.dtype)) ++votes[tensor.tensor.dtype];
    }
    return votes.empty()
               ? DType::F32
               : std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; })->first;
}

void describeRun(Checkpoint& checkpoint, const ModelFile& model) {
    checkpoint.step = model.step;
    checkpoint.version = model.version;
    checkpoint.precision = precisionOf(model);
    if (!model.config.is_null()) checkpoint.configJson = formatJson(model.config);
    checkpoint.clientStateJson = model.clientStateJson();
    checkpoint.grid.data = model.dataRanks;
}

}  // namespace

ModelRanks::ModelRanks(Reading& reading, RankFiles& files) {
    const RankFile::Role role = modelRoleIn(files);
    std::map<int, std::string> errors;
    std::unique_ptr<const ModelFile> lowest;
    int lowestRank = -1;
    for (const RankFile& file : files.all()) {
        if (lowest || file.role != role || file.modelRank == lowestRank) continue;
        lowestRank = file.modelRank;
        lowest = openFirstReadable(reading, files.with(role, lowestRank), errors[lowestRank]);
    }
    if (!lowest) throw Error(errors.begin()->second);

    const bool mayBeSplit = lowest->tensorParallelRules.is_object() || lowest->tensorRanks > 1;
    isSequenceParallel = lowestRank == 0 && !mayBeSplit && files.foldSequenceParallelRanks();
    const int count = isSequenceParallel ? 1 : lowest->modelRanks;
    if (lowestRank >= count)
        throw Error("{} is missing the model file of model rank 0. Copy it there.", files.folder().string());
    models.resize(count);
    models[lowestRank] = std::move(lowest);
    for (int rank = lowestRank + 1; rank < count; ++rank) {
        reading.job().throwIfCancelled();
        if (rank < std::ssize(files.all()))
            models[rank] = openFirstReadable(reading, files.with(role, rank), errors[rank]);
    }

    Checkpoint& checkpoint = reading.checkpoint();
    describeRun(checkpoint, first());
    checkpoint.grid.tensor = tensorRanksOf(*this, files);
    checkpoint.grid.pipeline = count / checkpoint.grid.tensor;
    if (count % checkpoint.grid.tensor != 0 || int64_t{count} * first().dataRanks > limits::kRanks) {
        throw Error("{} claims {} data-parallel and {} model ranks, {} of them tensor-parallel, which is no "
                    "grid within the "
                    "limit of {} ranks.",
                    first().path().string(), first().dataRanks, count, checkpoint.grid.tensor,
                    limits::kRanks);
    }
    files.dropLeftovers(reading, [&](const RankFile& file) {
        if (file.role != RankFile::Role::Layer) return file.modelRank >= count;
        return file.modelRank >= checkpoint.grid.tensor || (file.modelRank < 0 && checkpoint.grid.tensor > 1);
    });

    constexpr int kMostReports = 16;
    for (int rank = 0, reports = 0; rank < count && reports < kMostReports; ++rank) {
        const fs::path file =
            files.folder() / fmt::format("{}mp_rank_{:02}_model_states.pt",
                                         role == RankFile::Role::Model ? "" : "zero_pp_rank_0_", rank);
        if (models[rank] && models[rank]->step != first().step) {
            errors[rank] = fmt::format(
                "{} is from step {}, and the rest from step {}. Copy this step's file again.",
                models[rank]->path().string(), models[rank]->step.value_or(0), first().step.value_or(0));
            models[rank].reset();
        }
        if (models[rank]) continue;
        ++reports;
        const std::string& error = errors[rank];
        reading.blockExport(
            error.empty() ? "missing-rank" : "damaged-file",
            fmt::format(
                "Pipeline stage {}, tensor-parallel rank {} is lost with all its tensors: {}",
                rank / checkpoint.grid.tensor, rank % checkpoint.grid.tensor,
                error.empty()
                    ? file.string() + " is missing. Copy it there, or add its node's folder with --also."
                    : error),
            {}, file);
    }
}

const ModelFile& ModelRanks::first() const {
    return **std::ranges::find_if(models, [](const auto& model) { return model != nullptr; });
}

}  // namespace lens
