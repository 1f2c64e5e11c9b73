#include "core/analysis/step_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/health/health.h"
#include "core/analysis/step_contents.h"
#include "core/base/text.h"
#include "core/model/identity.h"

namespace lens {
namespace {

std::string layoutOfStep(const RunFacts& facts) {
    if (!facts.isTrainingState) return "plain weights";
    return fmt::format("{} on {}", facts.layout, facts.ranks());
}

double normIn(const TensorMeasures& measures, int64_t count) {
    const Statistics& statistics = measures.statistics;
    if (measures.basis == TensorMeasures::Basis::Nothing) return TensorTrace::kUnknown;
    if (statistics.census.nonFinite() > 0) return HUGE_VAL;
    if (statistics.count == count) return statistics.finite.norm();
    return statistics.finite.rootMeanSquare() * std::sqrt(static_cast<double>(count));
}

}  // namespace

StepTracer::StepTracer(std::vector<TracedTensor>& tensors) : tensors_(tensors) {
    for (const TracedTensor& tensor : tensors) numbers_.emplace(tensor.name, numbers_.size());
}

size_t StepTracer::numberOf(const Tensor& tensor) {
    const auto [known, isNew] = numbers_.try_emplace(tensor.name, tensors_.size());
    if (isNew) tensors_.push_back({tensor.name});
    // Plain weights do not say which tensors are buffers.
    const bool isBuffer =
        tensor.kind == TensorKind::Buffer || tensor.name.find(".running_") != std::string::npos;
    TracedTensor& traced = tensors_[known->second];
    traced.count = tensor.weights().count();
    traced.isAlias = tensor.isAlias();
    traced.isWeight = !isBuffer && isCastable(tensor.weights().dtype(), tensor.quantized);
    return known->second;
}

StepTrace StepTracer::traceOf(const RunStep& step, const Checkpoint& checkpoint, const Movement& movement,
                              const StepTrace* earlier, Job& job) {
    StepTrace trace{.health = judgeHealth(checkpoint, movement.measures),
                    .layout = layoutOfStep(checkpoint.facts),
                    .identity = identityOfWeights(checkpoint, job)};
    describeContents(step, checkpoint, trace);
    for (size_t i = 0; i < checkpoint.tensors.size(); ++i) {
        const Tensor& tensor = checkpoint.tensors.at(i);
        if (!isOfModel(tensor, checkpoint)) continue;
        const size_t number = numberOf(tensor);
        trace.tensors.resize(tensors_.size());
        TensorTrace& now = trace.tensors[number];
        now.norm = normIn(movement.measures[i], tensor.weights().count());
        const double normBefore = earlier != nullptr ? earlier->of(number).norm : TensorTrace::kUnknown;
        if (!std::isfinite(now.norm) || !std::isfinite(normBefore)) continue;
        now.distance = movement.distances[i];
        now.change = now.distance == 0 ? 0 : now.distance / normBefore;
    }
    return trace;
}

Findings faultsOfWholeStep(const Checkpoint& checkpoint) {
    Findings faults = checkpoint.findings;
    std::erase_if(faults, [](const Finding& finding) {
        return finding.severity != Severity::Error || finding.code == Code::UnsupportedTensor ||
               finding.code == Code::Quantized;
    });
    return faults;
}

Findings differencesOfSteps(const RunStep& step, const Checkpoint& later, const Checkpoint& earlier) {
    Findings findings;
    if (layoutOfStep(later.facts) != layoutOfStep(earlier.facts)) {
        findings.emplace_back(Code::OtherLayout,
                              fmt::format("{} is of {}, and the step before of {}.", step.name,
                                          layoutOfStep(later.facts), layoutOfStep(earlier.facts)));
    }
    std::vector<std::string> unmatched;
    for (const Tensor& tensor : later.tensors) {
        const Tensor* namesake = earlier.findOrTied(tensor.name);
        if (isOfModel(tensor, later) &&
            (namesake == nullptr || namesake->weights().shape() != tensor.weights().shape()))
            unmatched.push_back(tensor.name);
    }
    for (const Tensor& tensor : earlier.tensors) {
        if (isOfModel(tensor, earlier) && later.findOrTied(tensor.name) == nullptr)
            unmatched.push_back(tensor.name);
    }
    if (unmatched.empty()) return findings;
    const std::string message =
        fmt::format("{} and the step before differ in the names or shapes of {}, whose change is unknown.",
                    step.name, plural(std::ssize(unmatched), "tensor"));
    findings.push_back({Code::OtherTensors, message, {}, std::move(unmatched)});
    return findings;
}

}  // namespace lens
