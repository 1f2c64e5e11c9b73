// How a run's tensors went from step to step.

#pragma once

#include <limits>
#include <map>
#include <memory>

#include "core/base/dtype.h"
#include "core/values/saved_steps.h"

namespace lens {

/// A tensor at one step. A figure is NaN where it is unknown, and the norm infinite if a value is not finite.
struct TensorTrace {
    static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

    double norm = kUnknown;
    double distance = kUnknown;  // the norm of its difference from the step before
    double change = kUnknown;    // that over its norm then
};

/// What was read of one step.
struct StepTrace {
    /// Gap: the step is damaged, or still being written.
    enum class Basis { Gap, Sample, Whole };

    TensorTrace of(size_t tensor) const { return tensor < tensors.size() ? tensors[tensor] : TensorTrace(); }

    Basis basis = Basis::Gap;
    std::vector<TensorTrace> tensors;  // in the order of `History::tensors`
    Findings faults;                   // why it is a gap, or how it differs from the step before
    Findings health;
    std::string comparedWith;  // the name of the last step before it that is no gap
    uint64_t stampOfCompared = 0;

    std::string layout;        // "ZeRO stage 3 on 8 ranks"
    std::string identity;      // as a receipt has it
    DType dtype = DType::F32;  // of most of its weights
    int64_t weightBytes = 0;
    int64_t optimizerBytes = 0;
    bool hasChecksums = true;  // without which its identity rests on samples
    bool canResume = false;
    std::string mainModel;     // "state_dict", in a trainer's own file
    std::string otherWeights;  // a model or a file in it besides the traced weights, if there is any
};

struct TracedTensor {
    std::string name;
    int64_t count = 0;
    bool isAlias = false;
    bool isWeight = false;  // floating, and no buffer
};

/// What came of reading an export that its receipt alone cannot tie to a step.
enum class Confirmation { Confirmed, Unconfirmed, OtherWeights };

struct History {
    /// Of that run, with what an earlier history knew of the steps that are unchanged.
    static History of(Run run, const History& earlier);

    /// The best first. None for a step that was not read.
    std::vector<KnownExport> exportsOf(size_t step) const;
    /// Of the weights among them, the one with the largest finite change; one that became NaN beats all.
    std::optional<size_t> mostChanged(size_t step, const std::vector<size_t>& among) const;
    /// What the run shows of a step, and then its own health.
    Findings findingsAt(size_t step) const;
    /// "in progress", "damaged", "jump, outlier", "no faults seen"; empty for a step that was not read.
    std::string healthOf(size_t step) const;
    /// The worst that is known of a step; nothing if all is well.
    std::optional<Severity> troubleOf(size_t step) const;
    /// Whether nothing is left to read.
    bool isExact() const;
    /// The phrases of a summary line: "5 steps", "74.2 GB on disk" and so on.
    std::vector<std::string> totals() const;

    Run run;
    std::vector<TracedTensor> tensors;  // of all steps, in the order in which they appear
    /// One for each of the run's; null until it is read.
    std::vector<std::shared_ptr<const StepTrace>> steps;
    /// The jumps, then the steps' faults, and last the run's own.
    std::vector<RunFinding> findings;
    /// By the step's and the export's stamps.
    std::map<std::pair<uint64_t, uint64_t>, Confirmation> confirmations;
};

/// "bf16, verified", "fp32, only a part", "not proven".
std::string describeExport(const KnownExport& known);

}  // namespace lens
