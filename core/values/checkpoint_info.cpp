#include "core/values/checkpoint_info.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens {
namespace {

std::string describeRanks(const RunFacts& facts) {
    const ParallelGrid& grid = facts.grid;
    std::string ranks = facts.ranks();
    if (!facts.mesh.empty()) return fmt::format("{} ({})", ranks, facts.mesh);
    if (grid.worldSize() == grid.data && grid.expert == 1) return ranks;
    return fmt::format("{} ({} data × {} tensor × {} pipeline × {} expert)", ranks, grid.data / grid.expert,
                       grid.tensor, grid.pipeline, grid.expert);
}

/// The parts are those of a whole checkpoint, so a damaged one may have less than their sum.
std::string describeBytes(const CheckpointInfo& checkpoint) {
    const Totals& totals = checkpoint.totals;
    std::string onDisk = formatBytes(totals.diskBytes) + " on disk";
    if (!checkpoint.absentFiles.empty())
        return fmt::format("{}, {} missing", onDisk, plural(std::ssize(checkpoint.absentFiles), "file"));
    if (!checkpoint.facts.isTrainingState || totals.otherBytes() < 0) return onDisk;
    return fmt::format("{} ({} weights, {} optimizer state, {} other)", onDisk,
                       formatBytes(totals.weightBytes), formatBytes(totals.momentBytes),
                       formatBytes(totals.otherBytes()));
}

}  // namespace

std::vector<std::string> CheckpointInfo::summary() const {
    std::vector<std::string> phrases{facts.layout};
    if (facts.isTrainingState) phrases.push_back(describeRanks(facts));
    phrases.push_back(formatCount(totals.parameters) + " parameters");
    if (facts.precision) {
        phrases.emplace_back(nameOf(*facts.precision));
        if (totals.masterDType && totals.masterDType != facts.precision) {
            phrases.back() += fmt::format(", {} masters", nameOf(*totals.masterDType));
        }
    }
    if (facts.step) phrases.push_back("step " + formatExact(*facts.step));
    phrases.push_back(describeBytes(*this));
    if (!facts.version.empty()) phrases.push_back(facts.framework + ' ' + facts.version);
    return phrases;
}

}  // namespace lens
