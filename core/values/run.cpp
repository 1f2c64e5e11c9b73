#include "core/values/run.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens {

std::string Location::title() const {
    return fmt::format("{} / {}", folder.filename().string(), path.filename().string());
}

std::string Group::settings() const {
    std::vector<std::string> settings;
    if (learningRate) settings.push_back(fmt::format("lr {:.4g}", *learningRate));
    if (weightDecay) settings.push_back(fmt::format("decay {:.4g}", *weightDecay));
    return separatedBy(settings, ", ");
}

std::string CheckpointFile::holder() const {
    if (rank < 0) return path.filename();
    return modelRank > 0 ? fmt::format("rank {} of model rank {}", rank, modelRank)
                         : fmt::format("rank {}", rank);
}

}  // namespace lens
