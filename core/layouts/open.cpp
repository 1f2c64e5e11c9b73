#include "core/layouts/open.h"

#include "core/layouts/deepspeed.h"
#include "core/layouts/locate.h"
#include "core/layouts/plain_weights.h"
#include "core/layouts/ties.h"

namespace lens {
namespace {

/// bitsandbytes stores a weight as packed codes, often in a floating dtype, beside "<weight>.absmax" and kin.
void markQuantized(TensorTable& tensors) {
    for (Tensor& tensor : tensors) {
        const size_t weightEnds = tensor.name.rfind("weight");
        if (weightEnds == std::string::npos) continue;
        tensor.quantized = tensors.find(tensor.name.substr(0, weightEnds) + "weight.absmax") != nullptr;
    }
}

}  // namespace

CheckpointPtr openCheckpoint(const fs::path& path, const OpenOptions& options, Job& job) {
    job.beginPhase("Opening", 0);
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->location = locate(path, options.tag, checkpoint->findings);
    Reading reading(*checkpoint, job);
    try {
        if (checkpoint->location.isDeepSpeed) {
            readDeepSpeed(reading, options);
            reportPlaceholderFiles(reading);
        } else {
            readPlainWeights(reading);
        }
    } catch (const Error& error) {
        // Low layers give a bare clause, as they do not know which checkpoint they serve.
        if (std::string_view(error.what()).find('/') != std::string_view::npos) throw;
        throw Error(
            "{} cannot be read: {}. Its files are damaged or do not belong together; copy them again.",
            checkpoint->location.path.string(), error.what());
    }
    markQuantized(checkpoint->tensors);
    addConfigTie(reading);
    reading.reportLosses();
    sortWorstFirst(checkpoint->findings);
    return checkpoint;
}

}  // namespace lens
