#include "core/model/checkpoint.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/io/folder.h"

namespace lens {

std::string Location::title() const {
    return fmt::format("{} / {}", folder.filename().string(), path.filename().string());
}

std::vector<fs::path> Location::sideFolders() const {
    std::vector<fs::path> folders{folder};
    if (isDeepSpeed) folders.push_back(path);
    if (!runFolder.empty()) folders.push_back(runFolder);
    return folders;
}

fs::path Location::findSideFile(std::string_view name) const {
    for (const fs::path& side : sideFolders()) {
        if (isFile(side / name)) return side / name;
    }
    return {};
}

std::string Group::settings() const {
    std::vector<std::string> parts;
    if (learningRate) parts.push_back(fmt::format("lr {:.4g}", *learningRate));
    if (weightDecay) parts.push_back(fmt::format("decay {:.4g}", *weightDecay));
    return join(parts, ", ");
}

std::string CheckpointFile::holder() const {
    if (rank < 0) return path.filename();
    return modelRank > 0 ? fmt::format("rank {} of model rank {}", rank, modelRank)
                         : fmt::format("rank {}", rank);
}

}  // namespace lens
