// Each kind of save is read into one nested state dict. That is then taken apart: into the optimizers, the
// models, and the trainer's own values.

#include <deque>

#include "core/formats/model_config.h"
#include "core/layouts/runs.h"
#include "core/layouts/saved_tensors.h"
#include "core/layouts/torch/completeness.h"
#include "core/layouts/torch/dcp.h"
#include "core/layouts/torch/models.h"
#include "core/layouts/torch/rank_set.h"
#include "core/layouts/torch/shards.h"
#include "core/layouts/torch/torch.h"
#include "core/layouts/torch/trainer_values.h"

namespace lens::torch {
namespace {

SaveKind kindOf(const SaveFolder& save) {
    if (save.files.empty())
        throw Error(Code::ChangedInput, "{} was emptied while it was opened.", save.path().string());
    const SavedFile& first = save.files.front();
    for (const SavedFile& file : save.files) {
        if (file.name.kind() == first.name.kind()) continue;
        throw Error(Code::MixedRuns, "{} holds files of two kinds of save, {} and {}. Move one kind away.",
                    save.path().string(), first.path.filename().string(), file.path.filename().string())
            .inFile(save.path());
    }
    return first.name.kind();
}

SavedState readState(Reading& reading, const SaveFolder& save, const Location& location, RunFacts& facts) {
    switch (kindOf(save)) {
        case SaveKind::Dcp:
            facts.layout = "PyTorch distributed checkpoint";
            return readDcp(reading, save, true);
        case SaveKind::RankFiles:
            facts.layout = "PyTorch rank files";
            facts.isWorldSizeRecorded = true;
            return readRankFiles(reading, save);
        case SaveKind::Shards: break;
    }
    facts.layout = "Unconsolidated safetensors shards";
    return readShards(reading, save, findSideFile(location, kConfigFile));
}

/// The weights do not need it, so whatever is wrong with it costs only the moments.
std::vector<Entry> readOptimizerBeside(Reading& reading, const SaveFolder& save, const fs::path& folder) {
    try {
        return readDcp(reading, save.sibling(folder.filename()), /*holdsModel=*/false).entries;
    } catch (const Error& error) {
        reading.lose(damageIn(error.finding().file.empty() ? folder : error.finding().file, error));
        return {};
    }
}

[[noreturn]] void refuseWithoutModel(const fs::path& save, bool hasOptimizer) {
    throw Error(Code::NoCheckpoint, "{} holds {}. Open the folder that the model was saved to.",
                save.string(), hasOptimizer ? "an optimizer's state, but no model" : "no tensors")
        .inFile(save);
}

/// The Trainer and verl name the folder after it. Adam's count comes last, as it skips steps that overflow.
std::optional<int64_t> stepOutsideValues(const Location& location, std::optional<int64_t> ofOptimizer) {
    const std::optional<int64_t> named = stepNamedIn(location.stepName());
    return named ? named : ofOptimizer;
}

}  // namespace

Contents read(Reading& reading, const Location& location, const OpenOptions& options) {
    const SaveFolder save = SaveFolder::at(location.path, options.alsoFolders);
    Contents contents{.facts = {.isTrainingState = true, .isStateDict = true, .isWorldSizeRecorded = false}};
    RunFacts& facts = contents.facts;
    const SavedState state = readState(reading, save, location, facts);

    Optimizers optimizers = Optimizers::among(state.entries);
    const std::vector<const Entry*> rest =
        addModels(reading, state.entries, optimizers, save.path(), contents);
    if (!contents.modelName.empty()) optimizers.leaveOutThoseOf(contents.savedModels);
    std::deque<std::vector<Entry>> beside;
    for (const fs::path& folder : optimizersBeside(save.path())) {
        beside.push_back(readOptimizerBeside(reading, save, folder));
        optimizers.addFrom(folder.filename(), beside.back());
    }
    if (contents.tensors.size() == 0 && !reading.hasErrors())
        refuseWithoutModel(save.path(), !optimizers.byKey.empty());
    addOptimizers(reading, optimizers, contents.tensors);
    const std::optional<int64_t> optimizerStep = hearStepCounts(reading, optimizers, state.ranks);
    contents.readAdamRecord = adamRecordOf(optimizers, contents.tensors, save.path());
    addTrainerValues(reading, location, rest, contents);

    if (state.mayLackLastRanks) {
        proveNamesComplete(reading, contents.tensors, findSideFile(location, kConfigFile),
                           {save.path() / FileName{.rank = state.ranks}.text()});
    }
    if (state.ranks > 1) reading.cannotProve("that all the ranks' files are of one save");

    if (!facts.step) facts.step = stepOutsideValues(location, optimizerStep);
    facts.grid.data = state.ranks;
    facts.mesh = state.mesh;
    facts.hasOptimizer = state.hasUnreadOptimizer || !optimizers.byKey.empty();
    facts.precision = precisionOf(contents.tensors);
    if (state.hasUnreadOptimizer) {
        reading.report({Code::UnreadOptimizer,
                        "The optimizer's files have numbers in place of names, so its moments "
                        "and groups are not shown."});
    }

    contents.otherSaves = modelsBeside(location.path);
    if (!contents.otherSaves.empty()) contents.modelName = location.path.filename();
    return contents;
}

}  // namespace lens::torch
