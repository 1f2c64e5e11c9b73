#include "core/layouts/deepspeed/saved_run.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/placeholders.h"
#include "core/layouts/saved_tensors.h"
#include "core/layouts/steps.h"

namespace lens::deepspeed {
namespace {

std::vector<fs::path> tagFoldersOfOtherNodes(const fs::path& tagFolder, const OpenOptions& options) {
    std::vector<fs::path> folders;
    for (const fs::path& given : options.alsoFolders) {
        const fs::path path = tidyPath(given);
        requireExisting(path);
        folders.push_back(holdsRankFiles(path) ? path : findTag(path, tagFolder.filename(), isTagFolder));
    }
    return folders;
}

/// As the config has it, or else the dtype of most tensors.
DType precisionOf(const ModelFile& model) {
    const auto enables = [&](std::string_view key) {
        return member(member(model.config, key), "enabled") == true;
    };
    if (enables("bf16") || enables("bfloat16")) return DType::BF16;
    if (enables("fp16")) return DType::F16;
    std::map<DType, int> votes;
    for (const NamedTensor& tensor : model.module.tensors) {
        if (isFloating(tensor.tensor.dtype)) ++votes[tensor.tensor.dtype];
    }
    if (votes.empty()) return DType::F32;
    return std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; })->first;
}

int zeroStageOf(const ModelFile& model, bool isStage3) {
    if (isStage3) return 3;
    const Json& configured = zeroSetting(model.config, "stage");
    if (configured == 2) return 2;
    return configured == 1 ? 1 : 0;
}

RunFacts factsOf(const ModelGrid& grid, bool isStage3) {
    const ModelFile& model = grid.first();
    RunFacts facts;
    facts.isTrainingState = true;
    facts.isLightning = model.isLightning;
    facts.zeroStage = zeroStageOf(model, isStage3);
    facts.grid.data = model.dataRanks;
    facts.grid.tensor = grid.tensorRanks;
    facts.grid.pipeline = static_cast<int>(grid.models.size()) / grid.tensorRanks;
    facts.step = model.step;
    facts.framework = "DeepSpeed";
    facts.version = model.version;
    facts.precision = precisionOf(model);
    if (!model.config.is_null()) facts.configJson = formatJson(model.config);
    facts.clientStateJson = model.clientStateJson;
    return facts;
}

/// Runs in bf16 and in fp16 name their shards differently, so one does not overwrite the other's.
void dropOtherPrecision(Reading& reading, const RunFacts& facts, RankFiles& files) {
    const std::string ownPrefix = facts.precision == DType::BF16 ? "bf16_" : "";
    const auto isShard = [](const RankFile& file) { return file.role == RankFile::Role::Optimizer; };
    const auto isOther = [&](const RankFile& file) { return isShard(file) && file.prefix != ownPrefix; };
    const auto others = std::ranges::count_if(files.all, isOther);
    if (others < std::ranges::count_if(files.all, isShard)) {
        files.dropLeftovers(reading, isOther);
    } else if (others > 0 && !isOlderThan(facts.version, {0, 6, 2})) {  // which brought the prefix
        const std::string message = fmt::format(
            "The model was trained in {}, but its optimizer files are named for another precision. "
            "Unless you renamed them, they are from another run.",
            nameOf(*facts.precision));
        reading.report({Code::OtherPrecision, message});
    }
}

/// Part of a model may be built under ZeRO-3's `zero.Init` in a run of a lower stage, which saves no data for
/// it.
void reportPlaceholdersInModules(Reading& reading, const ModelGrid& grid) {
    for (const ModelFile* model : grid.readable()) {
        if (!holdsPlaceholders(model->module.tensors)) continue;
        std::set<std::string_view> declared(model->bufferNames.begin(), model->bufferNames.end());
        for (const NamedShapes& group : model->flatGroups) {
            for (const NamedShape& member : group) declared.insert(member.name);
        }
        std::vector<std::string> names;
        for (const auto& [name, view] : model->module.tensors) {
            if (isPlaceholderWeight(name, view.shape) && !declared.contains(name)) names.push_back(name);
        }
        // An uneven split can leave a tensor-parallel rank with nothing of a tensor.
        if (names.empty() || grid.tensorRanks > 1) continue;
        const std::string message = fmt::format(
            "{} holds ZeRO-3's empty placeholders in place of {}. Take those weights from the base model.",
            model->path.string(), listNames(names, 3));
        reading.distrust({Code::Placeholders, message, model->path, std::move(names)});
    }
}

}  // namespace

RankFiles findFilesOfStep(const fs::path& tagFolder, const OpenOptions& options) {
    return findRankFiles(tagFolder, tagFoldersOfOtherNodes(tagFolder, options));
}

SavedRun surveyRun(Reading& reading, RankFiles files) {
    SavedRun run{.files = std::move(files)};
    run.grid = readModelGrid(reading, run.files);
    run.isStage3 = run.files.has(RankFile::Role::Stage3Model);
    run.isUniversal = isFolder(run.files.folder / "zero") && !run.files.has(RankFile::Role::Optimizer);
    run.facts = factsOf(run.grid, run.isStage3);
    dropOtherPrecision(reading, run.facts, run.files);
    for (const RankFile& file : run.files.with(RankFile::Role::Optimizer, 0)) {
        run.ranksByNode[file.path.parent_path()].push_back(file.rank);
    }
    if (!run.isStage3) reportPlaceholdersInModules(reading, run.grid);
    return run;
}

}  // namespace lens::deepspeed
