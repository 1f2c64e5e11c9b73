// Several steps in one export.

#pragma once

#include "core/values/export_options.h"
#include "core/values/saved_steps.h"

namespace lens {

std::string namesOfSteps(const std::vector<RunStep>& steps);

/// "all", "last:3", or a list of the steps' numbers or names.
class StepChoice {
public:
    /// Throws for any other text.
    explicit StepChoice(std::string_view text);

    /// The list that chooses these steps, whatever else the run comes to hold.
    static std::string textFor(const Run& run, const std::vector<RunStep>& steps);

    /// Oldest first. `all` and `last` pass over a step that is still being written. Throws if a step is
    /// absent, or it is unclear which are meant.
    std::vector<RunStep> stepsOf(const Run& run, bool areAveraged) const;

private:
    std::vector<RunStep> listedStepsOf(const Run& run) const;

    std::vector<std::string> listed_;
    std::optional<int64_t> last_;
};

/// The export of one of several steps, under its own name in the destination.
ExportOptions optionsForStep(ExportOptions options, const RunStep& step);

/// The export of the steps' mean, which is asked of the last of them.
ExportOptions optionsForMean(ExportOptions options, const std::vector<RunStep>& steps);

}  // namespace lens
