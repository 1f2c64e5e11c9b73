#include "core/service/local/read_values.h"

#include "core/analysis/comparison.h"
#include "core/base/error.h"
#include "core/export/prover.h"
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
    StateDict items;
    for (const ValuesRequest& request : requests) {
        const Tensor& tensor = tensorFor(checkpoint, request);
        items.push_back({request.name, tensor.states[State::Weights], &tensor});
    }
    const Evidence evidence = gatherEvidence(items, State::Weights, {&checkpoint});
    for (const Finding& doubt : evidence.doubts) {
        if (doubt.code != Code::LoneShard) refuseFor(doubt);  // it lacks tensors, but its own are right
    }
    const ExportOptions plainExport;
    Prover prover(checkpoint, evidence, plainExport, job);

    std::vector<const Item*> all;
    std::vector<ScanTarget> targets;
    for (const Item& item : items) {
        all.push_back(&item);
        targets.push_back({item.source.get(), prover.witnessInStep(item)});
    }
    prover.proveFirst(all);

    job.beginPhase("Reading", bytesOf(targets));
    const auto readPiece = [&](const Piece& piece, WorkerBuffers& scratch) {
        const ValuesRequest& request = requests[piece.target];
        const Elements& in = piece.elements;
        castElements(in.dtype, in.data, request.dtype,
                     request.into.data() + piece.first * sizeOf(request.dtype), in.count);
        job.advance(std::ssize(in.bytes()));
        return RoundingFault::in(piece, scratch);
    };
    const auto faults = scan<RoundingFault>(targets, job, readPiece, &prover.ledger());
    for (size_t i = 0; i < items.size(); ++i) prover.judge(items[i], faults[i].position);

    // One CRC covers a rank's share of many tensors, and reading each of them alone must not cost all.
    if (prover.ledger().bytesUnseen() <= bytesOf(targets)) prover.settleChecksums();
    checkpoint.verifyUnchanged();
    return prover.warnings();
}

}  // namespace lens
