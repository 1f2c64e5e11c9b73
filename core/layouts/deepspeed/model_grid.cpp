#include "core/layouts/deepspeed/model_grid.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/layouts/deepspeed/origins.h"

namespace lens::deepspeed {
namespace {

/// Why a model rank's file could not be used. A rank with no file at all has no entry.
using Failures = std::map<int, Finding>;

std::string firstModelFileName(RankFile::Role role, int modelRank) {
    return fileNameOf({.role = role, .rank = 0, .modelRank = modelRank});
}

RankFile::Role modelRoleIn(const RankFiles& files) {
    using enum RankFile::Role;
    if (files.has(Stage3Model) && files.has(Model)) {
        throw Error(Code::MixedRuns,
                    "{} holds model files of stage 3 (zero_pp_rank_*_model_states.pt) "
                    "and of a lower stage (mp_rank_*_model_states.pt), from two runs. "
                    "Move the older run's away.",
                    files.folder.string())
            .inFile(files.folder);
    }
    if (files.has(Stage3Model)) return Stage3Model;
    if (files.has(Model)) return Model;
    throw Error(Code::MissingRank,
                "{} is missing its model file ({}, or at stage 3 {}), which alone names the tensors. "
                "Copy it there.",
                files.folder.string(), firstModelFileName(Model, 0), firstModelFileName(Stage3Model, 0))
        .inFile(files.folder);
}

/// At stage 3, any rank's file has the names and shapes.
std::unique_ptr<const ModelFile> openFirstReadable(Reading& reading, const std::vector<RankFile>& candidates,
                                                   Failures& failures) {
    constexpr size_t kMostAttempts = 8;
    for (const RankFile& file : std::span(candidates).first(std::min(candidates.size(), kMostAttempts))) {
        try {
            return std::make_unique<const ModelFile>(readModelFile(reading.open(file.path)));
        } catch (const Malformed& fault) {
            failures.emplace(file.modelRank, damageIn(file.path, fault));
        } catch (const Error& error) {
            failures.emplace(file.modelRank, error.finding());
        }
    }
    return nullptr;
}

struct LowestModel {
    int modelRank = 0;
    std::unique_ptr<const ModelFile> model;
};

LowestModel openLowest(Reading& reading, const RankFiles& files, RankFile::Role role, Failures& failures) {
    for (const RankFile& file : files.all) {
        if (file.role != role || failures.contains(file.modelRank)) continue;
        auto model = openFirstReadable(reading, files.with(role, file.modelRank), failures);
        if (model) return {file.modelRank, std::move(model)};
    }
    throw Error(failures.begin()->second);
}

/// Up to DeepSpeed 0.19.5, Ulysses' sequence-parallel rank stands in file names as a model rank although no
/// weight is split. The ranks 0, 1, 2, 3 then have one shard each, under the model ranks 0, 1, 0, 1.
bool hasSequenceParallelNames(const RankFiles& files) {
    if (files.has(RankFile::Role::Layer) || files.has(RankFile::Role::Expert)) return false;
    std::map<int, int> modelRankOf;
    int modelRanks = 0;
    for (const RankFile& file : files.all) {
        if (file.role != RankFile::Role::Optimizer) continue;
        if (modelRankOf.contains(file.rank)) return false;
        modelRankOf[file.rank] = file.modelRank;
        modelRanks = std::max(modelRanks, file.modelRank + 1);
    }
    if (modelRanks < 2 || modelRankOf.rbegin()->first + 1 != std::ssize(modelRankOf)) return false;
    return std::ranges::all_of(modelRankOf,
                               [&](auto entry) { return entry.first % modelRanks == entry.second; });
}

void putUnderOneModelRank(RankFiles& files) {
    std::erase_if(files.all, [](const RankFile& file) {
        return file.role == RankFile::Role::Model && file.modelRank > 0;
    });
    for (RankFile& file : files.all) file.modelRank = 0;
}

/// A pipeline's model files have no tensors, but may list those that they train.
bool haveSameNames(const ModelFile& a, const ModelFile& b) {
    const auto haveSameMembers = [](const NamedShapes& x, const NamedShapes& y) {
        return std::ranges::equal(x, y, {}, &NamedShape::name, &NamedShape::name);
    };
    if (a.moduleIsInLayerFiles) {
        return !a.flatGroups.empty() && std::ranges::equal(a.flatGroups, b.flatGroups, haveSameMembers);
    }
    return std::ranges::equal(a.module.tensors, b.module.tensors, {}, &NamedTensor::name, &NamedTensor::name);
}

int countTensorRanks(const ModelGrid& grid, const RankFiles& files) {
    const ModelFile& first = grid.first();
    if (grid.models.size() == 1) return 1;
    if (first.tensorRanks) return *first.tensorRanks;
    int count = 1;
    if (files.has(RankFile::Role::Layer)) {
        for (const RankFile& file : files.all) {
            if (file.role == RankFile::Role::Layer) count = std::max(count, file.modelRank + 1);
        }
        return count;
    }
    // Tensor-parallel ranks repeat the same names, while pipeline stages each have their own.
    for (; count < std::ssize(grid.models); ++count) {
        if (grid.models[count] && !haveSameNames(*grid.models[count], first)) break;
    }
    return count;
}

void refuseImpossibleGrid(const ModelGrid& grid) {
    const ModelFile& first = grid.first();
    const int64_t modelRanks = std::ssize(grid.models);
    if (modelRanks % grid.tensorRanks == 0 && modelRanks * first.dataRanks <= limits::kRanks) return;
    throw Error(Code::DamagedFile,
                "{} claims {} data-parallel and {} model-parallel ranks, {} of them tensor-parallel, "
                "which is no grid within the limit of {} ranks.",
                first.path.string(), first.dataRanks, modelRanks, grid.tensorRanks, limits::kRanks)
        .inFile(first.path);
}

bool liesOutside(const ModelGrid& grid, const RankFile& file) {
    if (file.role != RankFile::Role::Layer) return file.modelRank >= std::ssize(grid.models);
    return file.modelRank >= grid.tensorRanks || (file.modelRank < 0 && grid.tensorRanks > 1);
}

/// A model file names the tensors and their order, so no export can do without it.
void hearModelFiles(Reading& reading, const ModelGrid& grid, const fs::path& folder) {
    const std::optional<int64_t> taggedStep = stepOfTag(folder);
    for (int rank = 0; rank < std::ssize(grid.models); ++rank) {
        if (!grid.models[rank]) continue;
        const ModelFile& model = *grid.models[rank];
        if (const auto rename = renameOf(model.path, model.savedName, grid.models.size() == 1)) {
            reading.distrust(blocking(*rename));
        }
        // Older releases begin with a step that changes nothing.
        const int dummySteps = isOlderThan(model.version, {0, 13, 2}) ? 1 : 0;
        Claims expected{claimOfOptimizerStep(model.optimizerSteps() + dummySteps)};
        if (taggedStep) expected.push_back(claimOfStep(*taggedStep));
        reading.hear({model.path, rank, model.claims, expected, /*isEssential=*/true});
    }
}

void reportLostRanks(Reading& reading, const ModelGrid& grid, const fs::path& folder, RankFile::Role role,
                     const Failures& failures) {
    constexpr int kMostReports = 16;
    int reports = 0;
    for (int rank = 0; rank < std::ssize(grid.models) && reports < kMostReports; ++rank) {
        if (grid.models[rank]) continue;
        ++reports;
        const fs::path file = folder / firstModelFileName(role, rank);
        const std::string lost =
            fmt::format("Pipeline stage {}, tensor-parallel rank {} is lost with all its tensors: ",
                        rank / grid.tensorRanks, rank % grid.tensorRanks);
        if (failures.contains(rank)) {
            reading.report({Code::DamagedFile, lost + failures.at(rank).message, file});
        } else {
            reading.report({Code::MissingRank, lost + file.string() + " is missing. Copy it there.", file});
        }
    }
}

}  // namespace

const ModelFile& ModelGrid::first() const {
    return **std::ranges::find_if(models, [](const auto& model) { return model != nullptr; });
}

std::vector<const ModelFile*> ModelGrid::readable() const {
    std::vector<const ModelFile*> found;
    for (const auto& model : models) {
        if (model) found.push_back(model.get());
    }
    return found;
}

std::set<std::string_view> ModelGrid::bufferNames() const {
    std::set<std::string_view> names;
    for (const ModelFile* model : readable())
        names.insert(model->bufferNames.begin(), model->bufferNames.end());
    return names;
}

ModelGrid readModelGrid(Reading& reading, RankFiles& files) {
    const RankFile::Role role = modelRoleIn(files);
    Failures failures;
    LowestModel lowest = openLowest(reading, files, role, failures);

    ModelGrid grid;
    const bool mayBeSplit = lowest.model->joinRules.isDict() || lowest.model->tensorRanks > 1;
    grid.isSequenceParallel = lowest.modelRank == 0 && !mayBeSplit && hasSequenceParallelNames(files);
    if (grid.isSequenceParallel) putUnderOneModelRank(files);

    const int count = grid.isSequenceParallel ? 1 : lowest.model->modelRanks;
    if (lowest.modelRank >= count) {
        throw Error(Code::MissingRank, "{} is missing its first model file, {}. Copy it there.",
                    files.folder.string(), firstModelFileName(role, 0))
            .inFile(files.folder / firstModelFileName(role, 0));
    }
    grid.models.resize(count);
    grid.models[lowest.modelRank] = std::move(lowest.model);
    // A forged count must not cost more searches than there are files.
    for (int rank = lowest.modelRank + 1; rank < count && rank < std::ssize(files.all); ++rank) {
        reading.job().throwIfCancelled();
        grid.models[rank] = openFirstReadable(reading, files.with(role, rank), failures);
    }

    grid.tensorRanks = countTensorRanks(grid, files);
    refuseImpossibleGrid(grid);
    files.dropLeftovers(reading, [&](const RankFile& file) { return liesOutside(grid, file); });
    hearModelFiles(reading, grid, files.folder);
    reportLostRanks(reading, grid, files.folder, role, failures);
    return grid;
}

}  // namespace lens::deepspeed
