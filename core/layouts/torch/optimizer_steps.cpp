// A save into a folder that already holds one replaces the data files first. If it dies then, the old
// metadata describes a mix of two steps, and every checksum is right. The counts of steps are the only sign
// of it.

#include <algorithm>

#include "core/layouts/torch/optimizer.h"

namespace lens::torch {
namespace {

using CountsByFile = std::map<fs::path, std::vector<int64_t>>;

CountsByFile stepCountsOf(const Optimizer& optimizer, Job& job) {
    std::vector<const Entry*> steps;
    for (const auto& [name, fields] : optimizer.states) {
        const auto step = fields.find("step");
        if (step != fields.end() && step->second->tensor) steps.push_back(step->second);
    }
    std::vector<Json> counts(steps.size());
    job.parallelFor(std::ssize(steps),
                    [&](int64_t index, int /*worker*/) { counts[index] = steps[index]->value(); });

    CountsByFile byFile;
    for (size_t index = 0; index < steps.size(); ++index) {
        if (!counts[index].is_number_integer()) continue;
        steps[index]->tensor->visitParts({0, 1}, [&](const Part& part) {
            byFile[part.storage->file().path()].push_back(counts[index].get<int64_t>());
        });
    }
    return byFile;
}

}  // namespace

std::optional<int64_t> hearStepCounts(Reading& reading, const Optimizers& optimizers) {
    std::set<int64_t> all;
    int number = 0;
    for (const auto& [key, optimizer] : optimizers.byKey) {
        const CountsByFile byFile = stepCountsOf(optimizer, reading.job());
        for (const auto& [file, counts] : byFile) all.insert(counts.begin(), counts.end());

        // A parameter that had no gradient for a while has counted less. If that shows within one file, it
        // may as well between two.
        const bool doParametersDiffer = std::ranges::any_of(byFile, [](const auto& ofFile) {
            return std::ranges::min(ofFile.second) != std::ranges::max(ofFile.second);
        });
        for (const auto& [file, counts] : byFile) {
            if (doParametersDiffer || counts.size() < 2) continue;
            reading.hear(
                {file, number, {{Subject::OptimizerStep, {fmt::format("optimizer step {}", counts[0])}}}});
        }
        ++number;
    }
    return all.size() == 1 ? std::optional(*all.begin()) : std::nullopt;
}

}  // namespace lens::torch
