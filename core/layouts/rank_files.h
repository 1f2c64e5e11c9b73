#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/layouts/reading.h"

namespace lens {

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

bool holdsRankFiles(const fs::path& folder);

/// The rank files of one step, from its tag folder and those of other nodes.
class RankFiles {
public:
    RankFiles(const fs::path& tagFolder, const std::vector<fs::path>& alsoFolders);

    const fs::path& folder() const { return folder_; }
    const std::vector<RankFile>& all() const { return files_; }
    bool has(RankFile::Role role) const;
    /// In the order of their ranks.
    std::vector<RankFile> with(RankFile::Role role, int modelRank) const;

    /// Leaves out files that an earlier run left behind, and warns of them.
    void dropLeftovers(Reading& reading, const std::function<bool(const RankFile&)>& isLeftover);

    /// Up to DeepSpeed 0.19.5, Ulysses' sequence-parallel rank stands in file names as a model rank although
    /// no weight is split. If the names have that pattern, this puts all files under model rank 0.
    bool foldSequenceParallelRanks();

private:
    fs::path folder_;
    std::vector<RankFile> files_;
};

void warnOfLeftovers(Reading& reading, const std::vector<RankFile>& leftovers);

/// "`folder`/a is missing", or "a, b and 7 more are missing from `folder`", with what to do.
LossPtr loseMissingFiles(Reading& reading, const fs::path& folder, const std::vector<std::string>& names);

}  // namespace lens
