#include "core/analysis/step_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/analysis/health/health.h"
#include "core/base/text.h"
#include "core/io/input_file.h"
#include "core/model/identity.h"

namespace lens {
namespace {

std::string layoutOfStep(const RunFacts& facts) {
    if (!facts.isTrainingState) return "plain weights";
    return fmt::format("{} on {}", facts.layout, plural(facts.grid.worldSize(), "rank"));
}

/// A trainer's own file lists its optimizer's state among the tensors, beside the model under "state_dict".
bool isOfModel(const Tensor& tensor, const Checkpoint& checkpoint) {
    const auto main = std::ranges::find_if(checkpoint.savedModels, &SavedModel::isMain);
    return main == checkpoint.savedModels.end() || tensor.name.starts_with(main->name + '.');
}

double normIn(const TensorMeasures& measures, int64_t count) {
    const Statistics& statistics = measures.statistics;
    if (measures.basis == TensorMeasures::Basis::Nothing) return TensorTrace::kUnknown;
    if (statistics.census.nonFinite() > 0) return HUGE_VAL;
    if (statistics.count == count) return statistics.finite.norm();
    return statistics.finite.rootMeanSquare() * std::sqrt(static_cast<double>(count));
}

void addSizes(const RunStep& step, const Checkpoint& checkpoint, StepTrace& trace) {
    std::map<DType, int64_t> elementsIn;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias()) continue;
        const Source& weights = tensor.weights();
        (isOfModel(tensor, checkpoint) ? trace.weightBytes : trace.optimizerBytes) += weights.bytes();
        for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
            if (tensor.states[moment]) trace.optimizerBytes += tensor.states[moment]->bytes();
        }
        if (tensor.kind == TensorKind::Parameter && isFloating(weights.dtype()))
            elementsIn[weights.dtype()] += weights.count();
    }
    if (!elementsIn.empty())
        trace.dtype =
            std::ranges::max_element(elementsIn, {}, [](const auto& entry) { return entry.second; })->first;
    for (const char* name : {"optimizer.pt", "optimizer.bin"})  // a Trainer's and accelerate's, without ZeRO
        trace.optimizerBytes += FileIdentity::of(step.root / name).value_or(FileIdentity()).bytes;
    // The step's folder may hold training state that was not what opened.
    const int64_t otherBytes = step.bytes - trace.weightBytes;
    trace.mayResume =
        checkpoint.facts.isTrainingState || trace.optimizerBytes > 0 || otherBytes > trace.weightBytes;
}

bool hasOtherModels(const Checkpoint& checkpoint) {
    if (holds(checkpoint.findings, Code::SeveralModels)) return true;
    return checkpoint.savedModels.empty() ? holds(checkpoint.findings, Code::OtherModels)
                                          : !namesOfOtherModels(checkpoint.savedModels).empty();
}

bool hasAllChecksums(const Checkpoint& checkpoint) {
    bool hasAll = true;
    for (const Tensor& tensor : checkpoint.tensors) {
        tensor.weights().visitParts(tensor.weights().whole(), [&hasAll](const Part& part) {
            hasAll = hasAll && (part.storage == nullptr || part.storage->crc());
        });
    }
    return hasAll;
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
                              const StepTrace* earlier) {
    StepTrace trace{.health = judgeHealth(checkpoint, movement.measures),
                    .layout = layoutOfStep(checkpoint.facts),
                    .identity = identityOfWeights(checkpoint),
                    .hasChecksums = hasAllChecksums(checkpoint),
                    .hasOtherModels = hasOtherModels(checkpoint)};
    addSizes(step, checkpoint, trace);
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
