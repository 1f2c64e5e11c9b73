#include "core/values/checkpoint_info.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens {
namespace {

std::string describeRanks(const ParallelGrid& grid) {
    std::string ranks = plural(grid.worldSize(), "rank");
    if (grid.worldSize() == grid.data && grid.expert == 1) return ranks;
    return fmt::format("{} ({} data × {} tensor × {} pipeline × {} expert)", ranks, grid.data / grid.expert,
                       grid.tensor, grid.pipeline, grid.expert);
}

}  // namespace

std::vector<std::string> CheckpointInfo::summary() const {
    std::vector<std::string> phrases{facts.layout};
    if (facts.isTrainingState) phrases.push_back(describeRanks(facts.grid));
    phrases.push_back(formatCount(totals.parameters) + " parameters");
    if (facts.precision) {
        phrases.emplace_back(nameOf(*facts.precision));
        if (totals.masterDType && totals.masterDType != facts.precision) {
            phrases.back() += fmt::format(", {} masters", nameOf(*totals.masterDType));
        }
    }
    if (facts.step) phrases.push_back("step " + formatExact(*facts.step));
    phrases.push_back(formatBytes(totals.diskBytes) + " on disk");
    if (facts.isTrainingState) {
        phrases.back() += fmt::format(" ({} weights, {} optimizer state)", formatBytes(totals.weightBytes),
                                      formatBytes(totals.momentBytes));
    }
    if (!facts.version.empty()) phrases.push_back(facts.framework + ' ' + facts.version);
    return phrases;
}

}  // namespace lens
