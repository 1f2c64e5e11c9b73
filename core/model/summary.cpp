#include "core/model/summary.h"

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

Totals totalsOf(const Checkpoint& checkpoint) {
    Totals totals;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias()) continue;
        if (tensor.kind != TensorKind::Buffer) totals.parameters += tensor.weights().count();
        totals.weightBytes += tensor.weights().bytes();
        for (const State moment : {State::ExpAvg, State::ExpAvgSq}) {
            if (tensor.states[moment]) totals.momentBytes += tensor.states[moment]->bytes();
        }
        if (tensor.group >= 0 && tensor.states[State::Weights] != tensor.states[State::Module]) {
            totals.masterDType = tensor.weights().dtype();
        }
    }
    for (const CheckpointFile& file : checkpoint.files) totals.diskBytes += file.bytes;
    return totals;
}

std::vector<std::string> summarize(const Checkpoint& checkpoint) {
    const Totals totals = totalsOf(checkpoint);
    std::vector<std::string> facts{checkpoint.layout};
    if (checkpoint.stage) facts.push_back(describeRanks(checkpoint.grid));
    facts.push_back(formatCount(totals.parameters) + " parameters");
    if (checkpoint.precision) {
        facts.emplace_back(nameOf(*checkpoint.precision));
        if (totals.masterDType && totals.masterDType != checkpoint.precision) {
            facts.back() += fmt::format(", {} masters", nameOf(*totals.masterDType));
        }
    }
    if (checkpoint.step) facts.push_back("step " + formatExact(*checkpoint.step));
    facts.push_back(formatBytes(totals.diskBytes) + " on disk");
    if (checkpoint.stage) {
        facts.back() += fmt::format(" ({} weights, {} optimizer state)", formatBytes(totals.weightBytes),
                                    formatBytes(totals.momentBytes));
    }
    if (!checkpoint.version.empty()) facts.push_back("DeepSpeed " + checkpoint.version);
    return facts;
}

std::string summarize(const Findings& findings) {
    std::vector<std::string> counts;
    for (const Severity severity : {Severity::Error, Severity::Warning}) {
        if (const int64_t count = countOf(findings, severity))
            counts.push_back(plural(count, nameOf(severity)));
    }
    return counts.empty() ? "no problems" : join(counts, ", ");
}

std::vector<std::string> marksOf(const Tensor& tensor) {
    std::vector<std::string> marks;
    if (tensor.weights().firstLoss() != nullptr) marks.emplace_back("lost");
    if (tensor.isAlias()) marks.emplace_back("tied");
    if (tensor.kind != TensorKind::Parameter) marks.emplace_back(nameOf(tensor.kind));
    if (tensor.name.find(".lora_") != std::string::npos) marks.emplace_back("LoRA");
    if (tensor.quantized) marks.emplace_back("quantized");
    return marks;
}

}  // namespace lens
