#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/formats/torch_archive.h"
#include "core/layouts/reading.h"

namespace lens::deepspeed {

/// A file in a tag folder, as far as its name tells.
struct RankFile {
    enum class Role { Model, Stage3Model, Optimizer, Expert, ExpertOptimizer, Layer };

    Role role = Role::Model;
    fs::path path;
    int rank = -1;       // data-parallel; of an expert optimizer, expert-parallel
    int modelRank = -1;  // of a layer, its tensor-parallel rank if the name has one
    int layer = -1;
    int expert = -1;
    std::string prefix;  // "bf16_"
    int writers = 1;     // the fast writer's count

    CheckpointFile listed() const;
};

std::optional<RankFile> parseRankFileName(const std::string& name);

/// The same for a name with any ending after "_states": the stem that a zip records, or a download's name.
std::optional<RankFile> parseSavedName(const std::string& name);

/// The name that DeepSpeed gives such a file, to say which one is missing.
std::string fileNameOf(const RankFile& file);

/// For a layer's, an expert's or an expert optimizer's file. Blocks the export if it was saved as another.
TorchArchive openRankFile(Reading& reading, const RankFile& file);

bool holdsRankFiles(const fs::path& folder);

/// The rank files of one step.
struct RankFiles {
    bool has(RankFile::Role role) const;
    /// In the order of their ranks.
    std::vector<RankFile> with(RankFile::Role role, int modelRank) const;

    /// Leaves out files that an earlier run left behind, and warns of them.
    void dropLeftovers(Reading& reading, const std::function<bool(const RankFile&)>& isLeftover);

    fs::path folder;
    std::vector<RankFile> all;  // by role, then model rank
};

RankFiles findRankFiles(const fs::path& tagFolder, const std::vector<fs::path>& otherNodesFolders);

void warnOfLeftovers(Reading& reading, const std::vector<RankFile>& leftovers);

/// "a is missing from `folder`", or "a, b and 7 more are", with what to do.
Loss missingFiles(const fs::path& folder, const std::vector<std::string>& names);

}  // namespace lens::deepspeed
