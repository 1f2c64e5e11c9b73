// The run is surveyed first. Then each model rank goes through the same steps, whichever of them apply: its
// module, layers and experts; its masters; its ties. Last, the tensor-parallel ranks are joined.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/layouts/deepspeed/adam.h"
#include "core/layouts/deepspeed/classify.h"
#include "core/layouts/deepspeed/client_models.h"
#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/flat_groups.h"
#include "core/layouts/deepspeed/frozen.h"
#include "core/layouts/deepspeed/gaps.h"
#include "core/layouts/deepspeed/own_universal.h"
#include "core/layouts/deepspeed/pipeline.h"
#include "core/layouts/deepspeed/rank_set.h"
#include "core/layouts/deepspeed/saved_run.h"
#include "core/layouts/deepspeed/stage0.h"
#include "core/layouts/deepspeed/stage3.h"
#include "core/layouts/deepspeed/tensor_parallel.h"
#include "core/layouts/deepspeed/ties.h"
#include "core/layouts/deepspeed/universal.h"
#include "core/layouts/deepspeed/universal_witnesses.h"
#include "core/layouts/extra_state.h"

namespace lens::deepspeed {
namespace {

/// What a model rank's optimizer told, beyond its masters.
struct OptimizerFacts {
    bool mastersAreNamed = false;  // every trained parameter has its master
    int expertRanks = 1;
    // Of shards, where the model file is silent or knows less.
    std::optional<int> dataRanks;
    std::optional<int> zeroStage;
    std::string version;
    std::string configJson;
};

RunFacts completedBy(RunFacts facts, const OptimizerFacts& told) {
    facts.grid.expert = std::max(facts.grid.expert, told.expertRanks);
    if (told.dataRanks) facts.grid.data = *told.dataRanks;
    if (told.zeroStage) facts.zeroStage = told.zeroStage;
    if (facts.version.empty()) facts.version = told.version;
    if (!told.configJson.empty()) facts.configJson = told.configJson;
    return facts;
}

OptimizerFacts factsOfShards(const ModelFile& model, const RankSet& shards) {
    OptimizerFacts told;
    const OptimizerFile* reference = shards.reference();
    if (reference == nullptr) return told;
    told.dataRanks = std::max(model.dataRanks, shards.size());
    told.version = reference->version;
    if (model.config.is_object()) return told;

    if (!reference->config.is_null()) told.configJson = formatJson(reference->config);
    told.zeroStage = reference->zeroStage;
    if (!told.zeroStage && zeroSetting(reference->config, "stage") == 1) told.zeroStage = 1;
    return told;
}

OptimizerFacts addShardedMasters(const ModelRank& rank, const Experts& experts) {
    RankSet shards = openRankSet(rank);
    OptimizerFacts told = factsOfShards(rank.model, shards);
    if (rank.run.isStage3) {
        addStage3Masters(rank, shards);
        addStage3Frozen(rank, shards.size());
    } else {
        told.expertRanks = addFlatGroupMasters(rank, shards, experts);
    }
    told.mastersAreNamed = !rank.model.flatGroups.empty() || rank.reading.hasGroups();
    return told;
}

/// MiCS shards over fewer ranks than there are.
int stage3ShardCountOf(const ModelFile& model) {
    const Json& mics = zeroSetting(model.config, "mics_shard_size");
    return mics.is_number_integer() && mics > 0 && mics < model.dataRanks ? mics.get<int>() : model.dataRanks;
}

OptimizerFacts addMasters(const ModelRank& rank, const Experts& experts, UniversalReader& universal,
                          Stage0Reader& stage0) {
    const SavedRun& run = rank.run;
    if (run.isUniversal) {
        universal.addMasters(rank);
        if (run.isStage3) addStage3Frozen(rank, stage3ShardCountOf(rank.model));
        return {.mastersAreNamed = true};
    }
    if (!run.isStage3 && hasUnshardedOptimizer(rank)) {
        if (rank.number == 0) warnOfLeftovers(rank.reading, rank.filesOf(RankFile::Role::Optimizer));
        const bool allMatched = stage0.addMasters(rank, experts);
        return {.mastersAreNamed = allMatched, .expertRanks = stage0.expertRanks()};
    }
    if (!run.isStage3 && !run.files.has(RankFile::Role::Optimizer)) return {};
    return addShardedMasters(rank, experts);
}

/// Those that are not lost, all filling `table`.
std::vector<ModelRank> pipelineStagesOf(Reading& reading, const SavedRun& run, int tensorRank,
                                        TensorTable& table, std::vector<std::string>& extraState) {
    std::vector<ModelRank> pipelineStages;
    for (int number = tensorRank; number < std::ssize(run.grid.models); number += run.grid.tensorRanks) {
        if (const auto& model = run.grid.models[number]) {
            pipelineStages.push_back({reading, run, *model, number, table, extraState});
        }
    }
    return pipelineStages;
}

/// The whole model as one tensor-parallel rank has it, with `known` completed by its optimizer's files.
Contents readTensorRank(Reading& reading, const SavedRun& run, int tensorRank, UniversalReader& universal,
                        const RunFacts& known) {
    Contents contents{.facts = known};
    std::vector<std::string> extraState;
    const std::vector<ModelRank> pipelineStages =
        pipelineStagesOf(reading, run, tensorRank, contents.tensors, extraState);
    if (pipelineStages.empty()) return contents;
    const ModelRank& first = pipelineStages.front();

    const bool hasLayerFiles = std::ranges::any_of(
        pipelineStages, [](const ModelRank& rank) { return rank.model.moduleIsInLayerFiles; });
    if (hasLayerFiles) addLayerFiles(first, tensorRank);

    Stage0Reader stage0(known.grid.expert);
    bool mastersAreNamed = true;
    for (const ModelRank& rank : pipelineStages) {
        if (run.isStage3) {
            addStage3Module(rank);
        } else {
            rank.addModuleTensors(rank.model.module, rank.model.path);
        }
        if (rank.model.moduleIsInLayerFiles && !lacksLayerFiles(run)) reportMissingLayers(rank);
        const Experts experts = addExpertFiles(rank);
        rank.addModuleTensors(rank.model.frozenOutsideModule, rank.model.path);
        const OptimizerFacts told = addMasters(rank, experts, universal, stage0);
        mastersAreNamed = mastersAreNamed && told.mastersAreNamed;
        contents.facts = completedBy(std::move(contents.facts), told);
    }

    if (hasLayerFiles) {
        stage0.reportUnclaimed(first);
        foldTiedLayers(contents.tensors);
        if (contents.tensors.size() == 0) {
            throw Error(Code::MissingLayer,
                        "{} is a pipeline checkpoint, but its layer_NN-model_states.pt files are missing. "
                        "Copy them there.",
                        first.folder().string())
                .inFile(first.folder());
        }
    }
    const Respellings respellings =
        hasLayerFiles || pipelineStages.size() > 1 ? Respellings() : uniteSpellings(first);
    classify(pipelineStages, mastersAreNamed);
    for (const ModelRank& rank : pipelineStages) {
        for (Tie& tie : resolveTies(rank, respellings)) contents.ties.push_back(std::move(tie));
    }
    dropUnsaved(first, *contents.facts.zeroStage);
    if (tensorRank == 0) reportExtraState(reading, std::move(extraState));  // the others repeat it
    return contents;
}

std::string layoutNameOf(const SavedRun& run, int zeroStage) {
    if (run.isUniversal) return fmt::format("Universal, from stage {}", zeroStage);
    return zeroStage == 0 ? "Stage 0, no ZeRO" : fmt::format("ZeRO stage {}", zeroStage);
}

}  // namespace

Contents read(Reading& reading, const Location& location, const OpenOptions& options) {
    RankFiles files = findFilesOfStep(location.path, options);
    if (std::optional<Contents> own = readOwnUniversal(reading, files)) return std::move(*own);
    const SavedRun run = surveyRun(reading, std::move(files));

    Contents whole{.facts = run.facts};
    std::vector<TensorTable> tables(run.grid.tensorRanks);
    UniversalReader universal;
    for (int tensorRank = 0; tensorRank < run.grid.tensorRanks; ++tensorRank) {
        Contents ofRank = readTensorRank(reading, run, tensorRank, universal, whole.facts);
        tables[tensorRank] = std::move(ofRank.tensors);
        whole.facts = std::move(ofRank.facts);
        if (tensorRank == 0) whole.ties = std::move(ofRank.ties);  // the others repeat them
    }

    if (tables.size() == 1) {
        whole.tensors = std::move(tables[0]);
    } else {
        whole.tensors =
            joinTensorParallel(reading, run, location, std::move(tables), options.tensorParallelRules);
    }

    for (const RankFile& file : run.files.all) {
        if (file.role == RankFile::Role::Model || file.role == RankFile::Role::ExpertOptimizer) {
            reading.list(file.listed());
        }
    }
    if (lacksLayerFiles(run)) reportUnconvertedLayers(reading, run, whole.tensors);
    whole.facts.layout = layoutNameOf(run, *whole.facts.zeroStage);
    whole.savedModels = modelsInClientState(reading, run, whole.tensors);
    whole.clientStateFile = run.grid.first().file;
    whole.readAdamRecord = adamRecordOf(run);
    reportSixteenBitOnly(reading, whole.tensors);
    if (whole.facts.zeroStage == 3) reportPlaceholderFiles(reading, location);
    return whole;
}

}  // namespace lens::deepspeed
