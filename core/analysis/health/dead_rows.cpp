#include <fmt/format.h>

#include <map>

#include "core/analysis/health/rules.h"
#include "core/analysis/tensor_tally.h"
#include "core/base/text.h"
#include "core/transform/lora_names.h"
#include "core/values/place.h"

namespace lens {
namespace {

/// A row for each token or position.
bool isLookupTable(const Tensor& tensor) {
    return tensor.weights().shape().size() == 2 &&
           mentionsAny(lowerCase(tensor.name),
                       {"emb", "wte.", "wpe.", "tok", "shared.weight", "lm_head", "output_layer"});
}

/// A table has a padding token, a few reserved ones, and rows that round its length up.
bool areOnlyPadding(const ZeroRows& zero, const Tensor& tensor) {
    // One under any other name may still have its padding token, which is nearly always the first.
    if (!isLookupTable(tensor))
        return zero.count == 1 && zero.first == 0 && !Place::of(tensor.name).isInLayer();
    const int64_t rows = tensor.weights().shape()[0];
    return zero.atEnd <= std::max<int64_t>(128, rows / 10) &&
           zero.count - zero.atEnd <= std::max<int64_t>(1, rows / 100);
}

std::string roleInStack(const Tensor& tensor) {
    const Place place = Place::of(tensor.name);
    return place.stack + ' ' + place.role;
}

Finding findingOfDeadRows(const Measured& one) {
    const ZeroRows& zero = one.measures.zeroRows;
    const Divisions divisions = Divisions::of(one.tensor);
    const int64_t rows = one.tensor.weights().count() / divisions.row;
    const int64_t rowsOfExpert = divisions.expert / divisions.row;
    const std::string first = rowsOfExpert > 0 ? fmt::format("{} of expert {}", zero.first % rowsOfExpert,
                                                             zero.first / rowsOfExpert)
                                               : formatExact(zero.first);
    const std::string message =
        fmt::format("{} has {} of {} with nothing but zeros, the first at row {}. Those outputs are dead. "
                    "Unless you pruned them, compare with earlier steps to see when they died.",
                    one.tensor.name, plural(zero.count, "row"), formatExact(rows), first);
    return {Code::DeadRows, message, {}, {one.tensor.name}};
}

}  // namespace

Findings findDeadRows(const std::vector<Measured>& all) {
    const auto isSuspect = [](const Measured& one) {
        const Tensor& tensor = one.tensor;
        return one.measures.zeroRows.count > 0 && one.isTrained() && !startsAtZeroInLora(tensor.name) &&
               !mentionsAny(tensor.name, {"bias"}) && !areOnlyPadding(one.measures.zeroRows, tensor);
    };
    if (std::ranges::none_of(all, isSuspect)) return {};

    // A matrix that is all zero may just have started so, but then so have most of its peers.
    std::map<std::string, int> liveOverZero;
    for (const Measured& one : all) {
        if (one.isTrained()) liveOverZero[roleInStack(one.tensor)] += one.isAllZero() ? -1 : 1;
    }
    Findings findings;
    for (const Measured& one : all) {
        if (isSuspect(one) && (!one.isAllZero() || liveOverZero[roleInStack(one.tensor)] > 0))
            findings.push_back(findingOfDeadRows(one));
    }
    return findings;
}

}  // namespace lens
