#include "core/service/local/read_values.h"

#include "core/analysis/scan.h"
#include "core/base/error.h"
#include "core/export/preflight.h"
#include "core/transform/state_dict.h"

namespace lens {
namespace {

const Tensor& tensorFor(const Checkpoint& checkpoint, const ValuesRequest& request) {
    const Source& source = *checkpoint.sourceOf({request.name});
    const Tensor& tensor = checkpoint.ownerOf(*checkpoint.findOrTied(request.name));
    const bool canGive =
        request.dtype == source.dtype() || (isCastable(source, tensor) && isCastTarget(request.dtype));
    if (!canGive || std::ssize(request.into) != source.count() * sizeOf(request.dtype)) {
        throw Error(Code::BadUsage, "{} is {} of {}, and cannot be read into {} bytes of {}.", request.name,
                    formatShape(source.shape()), nameOf(source.dtype()), request.into.size(),
                    nameOf(request.dtype));
    }
    return tensor;
}

}  // namespace

Findings readIntoMemory(const Checkpoint& checkpoint, const std::vector<ValuesRequest>& requests, Job& job) {
    std::vector<const Tensor*> tensors;
    std::vector<ScanTarget> targets;
    for (const ValuesRequest& request : requests) {
        tensors.push_back(&tensorFor(checkpoint, request));
        targets.push_back({&tensors.back()->weights()});
    }
    Findings warnings = proveWeights(tensors, job);

    job.beginPhase("Reading", bytesOf(targets));
    scanInBatches(targets, job, [&](std::span<const Piece> batch, WorkerBuffers& /*scratch*/) {
        for (const Piece& piece : batch) {
            const ValuesRequest& request = requests[piece.target];
            const Elements& in = piece.elements;
            castElements(in.dtype, in.data, request.dtype,
                         request.into.data() + piece.first * sizeOf(request.dtype), in.count);
            job.advance(std::ssize(in.bytes()));
        }
        return [] {};
    });
    checkpoint.verifyUnchanged();
    return warnings;
}

}  // namespace lens
