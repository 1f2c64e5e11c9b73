#include "core/layouts/deepspeed.h"

#include <algorithm>

#include "core/io/folder.h"
#include "core/layouts/classify.h"
#include "core/layouts/flat_groups.h"
#include "core/layouts/locate.h"
#include "core/layouts/model_ranks.h"
#include "core/layouts/pipeline.h"
#include "core/layouts/stage0.h"
#include "core/layouts/stage3.h"
#include "core/layouts/tensor_parallel.h"
#include "core/layouts/ties.h"
#include "core/layouts/universal.h"

namespace lens {
namespace {

std::vector<fs::path> tagFoldersOfOtherNodes(const Location& location, const OpenOptions& options) {
    std::vector<fs::path> folders;
    for (const fs::path& given : options.alsoFolders) {
        const fs::path folder = tidyPath(given);
        Findings ignored;
        folders.push_back(holdsRankFiles(folder) ? folder
                                                 : locate(folder, location.path.filename(), ignored).path);
    }
    return folders;
}

class DeepSpeedReader {
public:
    DeepSpeedReader(Reading& reading, const OpenOptions& options)
        : reading_(reading),
          checkpoint_(reading.checkpoint()),
          options_(options),
          files_(checkpoint_.location.path, tagFoldersOfOtherNodes(checkpoint_.location, options)),
          ranks_(reading, files_),
          isStage3_(files_.has(RankFile::Role::Stage3Model)),
          isUniversal_(UniversalReader::recognizes(files_.folder()) &&
                       !files_.has(RankFile::Role::Optimizer)) {}

    void read() {
        dropOtherPrecision();
        const Json& configured = zeroSetting(ranks_.first().config, "stage");
        checkpoint_.stage = isStage3_ ? 3 : configured == 1 ? 1 : configured == 2 ? 2 : 0;

        std::vector<TensorTable> tables(checkpoint_.grid.tensor);
        for (int rank = 0; rank < checkpoint_.grid.tensor; ++rank) readTensorRank(rank, tables[rank]);
        checkpoint_.tensors = tables.size() == 1 ? std::move(tables[0])
                                                 : joinTensorParallel(reading_, tables, readableModels(),
                                                                      options_.tensorParallelRules);

        for (const RankFile& file : files_.all()) {
            if (file.role == RankFile::Role::Model || file.role == RankFile::Role::ExpertOptimizer)
                reading_.list(file.listed());
        }
        checkpoint_.layout =
            checkpoint_.stage == 0 ? "Stage 0, no ZeRO" : fmt::format("ZeRO stage {}", *checkpoint_.stage);
        if (isUniversal_) checkpoint_.layout = fmt::format("Universal, from stage {}", *checkpoint_.stage);
        reportPrecision(reading_);
    }

private:
    /// Runs in bf16 and in fp16 name their shards differently, so one does not overwrite the other's.
    void dropOtherPrecision() {
        const auto isShard = [](const RankFile& file) { return file.role == RankFile::Role::Optimizer; };
        const std::string own = checkpoint_.precision == DType::BF16 ? "bf16_" : "";
        const auto isOther = [&](const RankFile& file) { return isShard(file) && file.prefix != own; };
        const auto others = std::ranges::count_if(files_.all(), isOther);
        if (others < std::ranges::count_if(files_.all(), isShard))
            return files_.dropLeftovers(reading_, isOther);
        if (others == 0 || isOlderThan(checkpoint_.version, {0, 6, 2})) return;
        reading_.warn(
            "other-precision",
            fmt::format(
                "The model was trained in {}, but its optimizer files are named for another precision. "
                "Unless you renamed them, they are from another run.",
                nameOf(*checkpoint_.precision)));
    }

    std::vector<const ModelFile*> readableModels() const {
        std::vector<const ModelFile*> models;
        for (const auto& model : ranks_.models) {
            if (model) models.push_back(model.get());
        }
        return models;
    }

    void readTensorRank(int tensorRank, TensorTable& table) {
        std::vector<ModelPart> stages;
        std::vector<const ModelFile*> models;
        for (int stage = 0; stage < checkpoint_.grid.pipeline; ++stage) {
            const int modelRank = stage * checkpoint_.grid.tensor + tensorRank;
            if (!ranks_.models[modelRank]) continue;
            stages.push_back({reading_, files_, *ranks_.models[modelRank], modelRank, stage, table});
            models.push_back(ranks_.models[modelRank].get());
        }
        if (stages.empty()) return;

        const bool hasLayers = std::ranges::any_of(models, &ModelFile::moduleIsInLayerFiles);
        if (hasLayers) addLayerFiles(stages[0], tensorRank);
        Stage0Reader stage0;
        bool mastersAreNamed = true;
        for (const ModelPart& part : stages) {
            if (isStage3_) {
                addStage3Module(part);
            } else {
                part.addModuleTensors(part.model.module, part.model.path());
            }
            if (part.model.moduleIsInLayerFiles && !isUniversal_) reportMissingLayers(part);
            mastersAreNamed &= addMasters(part, Experts(part), stage0);
        }
        if (hasLayers) {
            stage0.reportUnclaimed(reading_, table);
            foldTiedLayers(table);
        }
        if (hasLayers && table.size() == 0) {
            throw Error("{} is a pipeline checkpoint, but its layer_NN-model_states.pt files are missing. "
                        "Copy them there.",
                        files_.folder().string());
        }
        classify(table, models, mastersAreNamed);
        for (const ModelPart& part : stages) resolveTies(part);
        dropUnsaved(stages[0], !isStage3_ || parseRankFileName(models[0]->path().filename())->rank == 0);
    }

    /// Returns whether every trained parameter now has its master.
    bool addMasters(const ModelPart& part, const Experts& experts, Stage0Reader& stage0) {
        if (isUniversal_) {
            universal_.addMasters(part);
            if (isStage3_) addStage3Frozen(part, shardCountOfStage3(part));
            return true;
        }
        if (!isStage3_ && hasUnshardedOptimizer(part)) {
            if (part.modelRank == 0) warnOfLeftovers(reading_, files_.with(RankFile::Role::Optimizer, 0));
            return stage0.addMasters(part, experts);
        }
        if (!isStage3_ && !files_.has(RankFile::Role::Optimizer)) return false;

        RankSet shards(reading_, files_, part.modelRank, part.model);
        adopt(shards, part);
        if (isStage3_) {
            addStage3Masters(part, shards);
            addStage3Frozen(part, shards.size());
        } else {
            addFlatGroupMasters(part, shards, experts);
        }
        return !part.model.flatGroups.empty() || !checkpoint_.groups.empty();
    }

    static int shardCountOfStage3(const ModelPart& part) {
        const Json& mics = zeroSetting(part.model.config, "mics_shard_size");
        return mics.is_number_integer() && mics > 0 && mics < part.model.dataRanks ? mics.get<int>()
                                                                                   : part.model.dataRanks;
    }

    /// Takes from the shards what the model file does not say, and refuses shards of the wrong family.
    void adopt(RankSet& shards, const ModelPart& part) {
        const OptimizerFile* reference = shards.reference();
        if (reference == nullptr) return;
        if ((reference->kind == OptimizerFile::Kind::Zero3) != isStage3_) {
            throw Error(
                "{} and {} are of different ZeRO stages, so from two runs. Copy one run's files again.",
                reference->path.string(), part.model.path().filename().string());
        }
        if (ranks_.isSequenceParallel &&
            shards.size() != std::ssize(files_.with(RankFile::Role::Optimizer, 0))) {
            throw Error("{} is missing some of its {} ranks. Copy them there.", files_.folder().string(),
                        shards.size());
        }
        checkpoint_.grid.data = std::max(part.model.dataRanks, shards.size());
        if (checkpoint_.version.empty()) checkpoint_.version = reference->version;
        if (part.model.config.is_object()) return;
        if (!reference->config.is_null()) checkpoint_.configJson = formatJson(reference->config);
        checkpoint_.stage =
            reference->stage.value_or(zeroSetting(reference->config, "stage") == 1 ? 1 : *checkpoint_.stage);
    }

    Reading& reading_;
    Checkpoint& checkpoint_;
    const OpenOptions& options_;
    RankFiles files_;
    ModelRanks ranks_;
    bool isStage3_;
    bool isUniversal_;
    UniversalReader universal_;
};

}  // namespace

void readDeepSpeed(Reading& reading, const OpenOptions& options) {
    DeepSpeedReader(reading, options).read();
}

}  // namespace lens
