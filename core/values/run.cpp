#include "core/values/run.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens {

std::string Location::title() const {
    return fmt::format("{} / {}", folder.filename().string(), path.filename().string());
}

std::string Location::runName() const {
    return (runFolder.empty() ? folder : runFolder).filename();
}

std::string Location::stepName() const {
    return (runFolder.empty() ? path : folder).filename();
}

std::string RunFacts::ranks() const {
    const std::string count = plural(grid.worldSize(), "rank");
    return isWorldSizeRecorded ? count : "at least " + count;
}

std::string Group::settings() const {
    std::vector<std::string> settings;
    if (learningRate) settings.push_back(fmt::format("lr {:.4g}", *learningRate));
    if (weightDecay) settings.push_back(fmt::format("weight decay {:.4g}", *weightDecay));
    return separatedBy(settings, ", ");
}

std::string CheckpointFile::holder(const ParallelGrid& grid) const {
    if (rank < 0) return path.filename();
    if (modelRank < 0 || grid.worldSize() == grid.data) return fmt::format("rank {}", rank);
    std::vector<std::string> places;
    if (grid.pipeline > 1) places.push_back(fmt::format("pipeline stage {}", modelRank / grid.tensor));
    if (grid.tensor > 1) places.push_back(fmt::format("tensor rank {}", modelRank % grid.tensor));
    if (grid.data > 1) places.push_back(fmt::format("data rank {}", rank));
    return separatedBy(places, ", ");
}

}  // namespace lens
