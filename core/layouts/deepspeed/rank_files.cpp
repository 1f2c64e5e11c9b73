#include "core/layouts/deepspeed/rank_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/layouts/deepspeed/origins.h"

namespace lens::deepspeed {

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
    if (name.find("_states.pt") == std::string::npos || !RE2::FullMatch(name, kSuffix, &stem, &writers)) {
        return std::nullopt;
    }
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

std::optional<RankFile> parseSavedName(const std::string& name) {
    constexpr std::string_view kEnding = "_states";
    const size_t ending = name.find(kEnding);
    if (ending == std::string::npos) return std::nullopt;
    return parseRankFileName(name.substr(0, ending + kEnding.size()) + ".pt");
}

std::string fileNameOf(const RankFile& file) {
    const std::string dataRank = fmt::format("zero_pp_rank_{}_", file.rank);
    std::string model = fmt::format("mp_rank_{:02}_model_states.pt", file.modelRank);
    const std::string optimizer = fmt::format("mp_rank_{:02}_optim_states.pt", file.modelRank);
    using enum RankFile::Role;
    switch (file.role) {
        case Model: break;
        case Stage3Model: return dataRank + model;
        case Optimizer: return file.prefix + dataRank + optimizer;
        case Expert: return fmt::format("layer_{}_expert_{}_{}", file.layer, file.expert, model);
        case ExpertOptimizer: return fmt::format("expp_rank_{}_{}", file.rank, optimizer);
        case Layer:
            if (file.modelRank < 0) return fmt::format("layer_{:02}-model_states.pt", file.layer);
            return fmt::format("layer_{:02}-model_{:02}-model_states.pt", file.layer, file.modelRank);
    }
    return model;
}

TorchArchive openRankFile(Reading& reading, const RankFile& file) {
    TorchArchive archive(reading.open(file.path));
    if (const auto rename = renameOf(file.path, archive.savedName(), /*hasOneModelRank=*/false)) {
        reading.distrust(blocking(*rename));
    }
    return archive;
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

RankFiles findRankFiles(const fs::path& tagFolder, const std::vector<fs::path>& otherNodesFolders) {
    std::vector<fs::path> folders{tagFolder};
    folders.insert(folders.end(), otherNodesFolders.begin(), otherNodesFolders.end());
    std::map<std::tuple<RankFile::Role, int, int, int, int, std::string>, RankFile> found;
    for (const fs::path& folder : folders) {
        for (const std::string& name : listFolder(folder)) {
            auto file = parseRankFileName(name);
            if (!file) continue;
            file->path = folder / name;
            if (file->writers != 1) {
                throw Error(
                    Code::UnsupportedLayout,
                    "{} is one of {} parts from DeepSpeed's fast writer, a split that is not supported. "
                    "Save again with one writer.",
                    file->path.string(), file->writers)
                    .inFile(file->path);
            }
            // Every node has its own copy of some files; the first folder's wins.
            const std::tuple key(file->role, file->modelRank, file->rank, file->layer, file->expert,
                                 file->prefix);
            const fs::path& first = found.emplace(key, *file).first->second.path;
            if (first != file->path && first.parent_path() == folder) {
                throw Error(Code::MixedRuns,
                            "{} and {} are the same rank's file from two saves. Move the older set away.",
                            first.string(), name)
                    .inFile(file->path);
            }
        }
    }
    RankFiles files{.folder = tagFolder};
    for (auto& [key, file] : found) files.all.push_back(std::move(file));
    return files;
}

bool RankFiles::has(RankFile::Role role) const {
    return std::ranges::binary_search(all, role, {}, &RankFile::role);
}

std::vector<RankFile> RankFiles::with(RankFile::Role role, int modelRank) const {
    const auto placeOf = [](const RankFile& file) {
        return std::pair(file.role, std::max(file.modelRank, 0));
    };
    const auto first = std::partition_point(all.begin(), all.end(), [&](const RankFile& file) {
        return placeOf(file) < std::pair(role, modelRank);
    });
    std::vector<RankFile> chosen(first, std::partition_point(first, all.end(), [&](const RankFile& file) {
                                     return placeOf(file) == std::pair(role, modelRank);
                                 }));
    std::ranges::stable_sort(chosen, {}, &RankFile::rank);
    return chosen;
}

void RankFiles::dropLeftovers(Reading& reading, const std::function<bool(const RankFile&)>& isLeftover) {
    std::vector<RankFile> leftovers;
    std::ranges::copy_if(all, std::back_inserter(leftovers), isLeftover);
    std::erase_if(all, isLeftover);
    warnOfLeftovers(reading, leftovers);
}

void warnOfLeftovers(Reading& reading, const std::vector<RankFile>& leftovers) {
    if (leftovers.empty()) return;
    std::vector<std::string> names;
    names.reserve(leftovers.size());
    for (const RankFile& file : leftovers) names.push_back(file.path.filename());
    reading.report(
        {Code::LeftoverFiles, fmt::format("Ignored {} left over from an earlier run: {}.",
                                          plural(std::ssize(names), "file"), listNames(names, 3))});
}

Loss missingFiles(const fs::path& folder, const std::vector<std::string>& names) {
    const bool isOne = names.size() == 1;
    const std::string message =
        fmt::format("{} {} missing from {}. Copy {} there, or use an earlier step.", listNames(names),
                    isOne ? "is" : "are", folder.string(), isOne ? "it" : "them");
    return {Code::MissingRank, message, folder / names[0]};
}

}  // namespace lens::deepspeed
