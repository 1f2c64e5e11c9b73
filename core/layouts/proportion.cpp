#include "core/layouts/proportion.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"

namespace lens {
namespace {

/// What it takes to read all that a tensor does not share with its owner. Lost data is never read.
double readableBytesOf(const Tensor& tensor, const Tensor& owner) {
    double bytes = 0;  // a sum of sizes may be past 64 bits
    const auto add = [&bytes](const SourcePtr& source) {
        if (source && source->firstLoss() == nullptr) bytes += static_cast<double>(source->bytes());
    };
    for (const State state : kStates) {
        if (state == State::Module && !tensor.hasSeparateModuleCopy()) continue;
        if (&owner == &tensor || owner.states[state] != tensor.states[state]) add(tensor.states[state]);
    }
    for (const Copy& copy : tensor.copies) add(copy.source);
    return bytes;
}

}  // namespace

void refuseOutOfProportion(const Checkpoint& checkpoint) {
    int64_t stored = 0;
    for (const InputFilePtr& input : checkpoint.inputs) stored += input->size();
    const double allowed = static_cast<double>(stored) * limits::kViewGrowth + limits::kFreeGrowthBytes;

    double bytes = 0;
    for (const Tensor& tensor : checkpoint.tensors) {
        bytes += readableBytesOf(tensor, checkpoint.ownerOf(tensor));
        if (bytes <= allowed) continue;
        const fs::path& path = checkpoint.location.path;
        throw Error(
            Code::PastLimit,
            "{} stores {}, but with {} ({}) its expanded or overlapping views are past the limit of {} "
            "times that plus {}. Save it without them.",
            path.string(), formatBytes(stored), tensor.name, formatShape(tensor.weights().shape()),
            limits::kViewGrowth, formatBytes(limits::kFreeGrowthBytes))
            .inFile(path)
            .onTensors({tensor.name});
    }
}

}  // namespace lens
