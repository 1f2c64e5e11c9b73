#pragma once

#include <unordered_map>

#include "core/analysis/movement.h"
#include "core/values/history.h"

namespace lens {

/// Turns what was read of each step into a column of a history, whose list of tensors it extends.
class StepTracer {
public:
    explicit StepTracer(std::vector<TracedTensor>& tensors);

    /// All but the basis, and what it was compared with. The earlier trace is null for the first step.
    StepTrace traceOf(const RunStep& step, const Checkpoint& checkpoint, const Movement& movement,
                      const StepTrace* earlier, Job& job);

private:
    size_t numberOf(const Tensor& tensor);

    std::vector<TracedTensor>& tensors_;
    std::unordered_map<std::string, size_t> numbers_;
};

/// The errors of opening that leave no value to be trusted; a tensor that is merely lost is not among them.
Findings faultsOfWholeStep(const Checkpoint& checkpoint);

/// How a step's layout and tensors differ from those of the one before.
Findings differencesOfSteps(const RunStep& step, const Checkpoint& later, const Checkpoint& earlier);

}  // namespace lens
