#include "core/layouts/rank_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/io/folder.h"

namespace lens {

std::optional<RankFile> parseRankFileName(const std::string& name) {
    static const RE2 kSuffix(R"((.*_states)\.pt(?:-\d{1,6}\.(\d{1,6}))?)");
    static const RE2 kModel(R"(mp_rank_(\d{1,9})_model_states)");
    static const RE2 kStage3Model(R"(zero_pp_rank_(\d{1,9})_mp_rank_(\d{1,9})_model_states)");
    static const RE2 kOptimizer(R"((bf16_|fp16_|)zero_pp_rank_(\d{1,9})_mp_rank_(\d{1,9})_?optim_states)");
    static const RE2 kExpert(R"(layer_(\d{1,9})_expert_(\d{1,9})_mp_rank_(\d{1,9})_model_states)");
    static const RE2 kExpertOptimizer(R"(expp_rank_(\d{1,9})_mp_rank_(\d{1,9})_optim_states)");
    static const RE2 kLayer(R"(layer_(\d{1,9})-model_states)");
    static const RE2 kLayerSlice(R"(layer_(\d{1,9})-model_(\d{1,9})-model_states)");

    std::string stem;
    std::string writers;
    if (name.find("_states.pt") == std::string::npos || !RE2::FullMatch(name, kSuffix, &stem, &writers))
        return std::nullopt;
    RankFile file{.path = name, .writers = static_cast<int>(parseDigits(writers).value_or(1))};
    using enum RankFile::Role;
    if (RE2::FullMatch(stem, kOptimizer, &file.prefix, &file.rank, &file.modelRank)) {
        file.role = Optimizer;
    } else if (RE2::FullMatch(stem, kStage3Model, &file.rank, &file.modelRank)) {
        file.role = Stage3Model;
    } else if (RE2::FullMatch(stem, kModel, &file.modelRank)) {
        file.role = Model;
    } else if (RE2::FullMatch(stem, kExpert, &file.layer, &file.expert, &file.modelRank)) {
        file.role = Expert;
    } else if (RE2::FullMatch(stem, kExpertOptimizer, &file.rank, &file.modelRank)) {
        file.role = ExpertOptimizer;
    } else if (RE2::FullMatch(stem, kLayer, &file.layer) ||
               RE2::FullMatch(stem, kLayerSlice, &file.layer, &file.modelRank)) {
        file.role = Layer;
    } else {
        return std::nullopt;
    }
    return file;
}

bool holdsRankFiles(const fs::path& folder) {
    return std::ranges::any_of(listFolder(folder),
                               [](const std::string& name) { return parseRankFileName(name).has_value(); });
}

CheckpointFile RankFile::listed() const {
    constexpr std::array<std::string_view, 6> kRoles{"model state", "model state",      "optimizer shard",
                                                     "expert",      "expert optimizer", "pipeline layer"};
    return {.path = path,
            .role = std::string(kRoles[static_cast<size_t>(role)]),
            .rank = rank,
            .modelRank = modelRank};
}

RankFiles::RankFiles(const fs::path& tagFolder, const std::vector<fs::path>& alsoFolders)
    : folder_(tagFolder) {
    std::vector<fs::path> folders{tagFolder};
    folders.insert(folders.end(), alsoFolders.begin(), alsoFolders.end());
    std::map<std::tuple<RankFile::Role, int, int, int, int, std::string>, RankFile> found;
    for (const fs::path& folder : folders) {
        for (const std::string& name : listFolder(folder)) {
            auto file = parseRankFileName(name);
            if (!file) continue;
            file->path = folder / name;
            if (file->writers != 1) {
                throw Error(
                    "{} is one of {} parts from DeepSpeed's fast writer, a split that is not supported. Save "
                    "again with one writer.",
                    file->path.string(), file->writers);
            }
            // Every node has its own copy of some files; the first folder's wins.
            const auto [entry, isNew] = found.emplace(
                std::tuple(file->role, file->modelRank, file->rank, file->layer, file->expert, file->prefix),
                *file);
            if (!isNew && entry->second.path.parent_path() == folder && entry->second.path != file->path) {
                throw Error("{} and {} are the same rank's file from two saves. Move the older set away.",
                            entry->second.path.string(), name);
            }
        }
    }
    for (auto& [key, file] : found) files_.push_back(std::move(file));
}

bool RankFiles::has(RankFile::Role role) const {
    return std::ranges::find(files_, role, &RankFile::role) != files_.end();
}

std::vector<RankFile> RankFiles::with(RankFile::Role role, int modelRank) const {
    std::vector<RankFile> chosen;
    std::ranges::copy_if(files_, std::back_inserter(chosen), [&](const RankFile& file) {
        return file.role == role && std::max(file.modelRank, 0) == modelRank;
    });
    std::ranges::stable_sort(chosen, {}, &RankFile::rank);
    return chosen;
}

void RankFiles::dropLeftovers(Reading& reading, const std::function<bool(const RankFile&)>& isLeftover) {
    std::vector<RankFile> leftovers;
    std::ranges::copy_if(files_, std::back_inserter(leftovers), isLeftover);
    std::erase_if(files_, isLeftover);
    warnOfLeftovers(reading, leftovers);
}

bool RankFiles::foldSequenceParallelRanks() {
    std::map<int, int> modelRankOf;
    int modelRanks = 0;
    for (const RankFile& file : files_) {
        if (file.role == RankFile::Role::Layer || file.role == RankFile::Role::Expert) return false;
        if (file.role != RankFile::Role::Optimizer) continue;
        if (!modelRankOf.emplace(file.rank, file.modelRank).second) return false;
        modelRanks = std::max(modelRanks, file.modelRank + 1);
    }
    if (modelRanks < 2 || modelRankOf.rbegin()->first + 1 != std::ssize(modelRankOf)) return false;
    if (!std::ranges::all_of(modelRankOf,
                             [&](auto entry) { return entry.first % modelRanks == entry.second; }))
        return false;
    std::erase_if(files_, [](const RankFile& file) {
        return file.role == RankFile::Role::Model && file.modelRank > 0;
    });
    for (RankFile& file : files_) file.modelRank = 0;
    return true;
}

void warnOfLeftovers(Reading& reading, const std::vector<RankFile>& leftovers) {
    if (leftovers.empty()) return;
    std::vector<std::string> names;
    names.reserve(leftovers.size());
    for (const RankFile& file : leftovers) names.push_back(file.path.filename());
    reading.warn("leftover-files", fmt::format("Ignored {} left over from an earlier run: {}.",
                                               plural(std::ssize(names), "file"), listNames(names, 3)));
}

LossPtr loseMissingFiles(Reading& reading, const fs::path& folder, const std::vector<std::string>& names) {
    return reading.lose(
        "missing-rank",
        fmt::format("{} {} missing from {}. Copy {} there, or use an earlier step. If each node saved to "
                    "its own disk, add the other nodes' folders with --also.",
                    listNames(names), names.size() == 1 ? "is" : "are", folder.string(),
                    names.size() == 1 ? "it" : "them"),
        folder / names[0]);
}

}  // namespace lens
