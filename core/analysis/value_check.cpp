#include "core/analysis/value_check.h"

#include <algorithm>

#include "core/analysis/comparison.h"
#include "core/base/error.h"
#include "core/layouts/quantized.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

struct Health {
    Census census;
    bool roundsToItsCopy = true;

    void merge(const Health& other) {
        census.merge(other.census);
        roundsToItsCopy = roundsToItsCopy && other.roundsToItsCopy;
    }
};

/// Such bytes are no numbers, and may spell NaN.
bool isPackedIntoFloats(const Tensor& tensor) {
    const DType dtype = tensor.weights().dtype();
    return holdsCodes(tensor) && isFloating(dtype) && sizeOf(dtype) > 1;
}

bool hasWitnessOfOtherShape(const Tensor& tensor) {
    const Source* witness = witnessOf(tensor);
    return witness != nullptr && witness->shape() != tensor.weights().shape();
}

std::vector<Health> healthOf(std::span<const ScanTarget> targets, Job& job) {
    return scan<Health>(targets, job, [&job](const Piece& piece, WorkerBuffers& scratch) {
        Health health;
        forEachRunOfValues(piece.elements, scratch[0],
                           [&](auto values) { health.census.merge(takeCensus(values)); });
        health.roundsToItsCopy =
            piece.counterpart.count == 0 || roundsTo(piece.elements, piece.counterpart, scratch);
        job.advance(std::ssize(piece.elements.bytes()));
        return health;
    });
}

/// After a read has failed: finds out which tensors that costs, and still checks the rest.
std::vector<Health> healthOneByOne(std::span<const ScanTarget> targets,
                                   const std::vector<const Tensor*>& tensors, Job& job, Findings& findings) {
    job.beginPhase("Checking values", bytesOf(targets));
    std::vector<Health> healths(targets.size());
    for (size_t i = 0; i < targets.size(); ++i) {
        try {
            healths[i] = healthOf(targets.subspan(i, 1), job)[0];
        } catch (const Error& error) {
            findings.push_back({Code::DamagedFile, error.what(), error.finding().file, {tensors[i]->name}});
        }
    }
    return healths;
}

Findings findingsOf(const std::vector<const Tensor*>& tensors, const std::vector<Health>& healths) {
    Finding nonFinite(
        Code::NonFinite,
        "Parameters hold NaN or Inf: training diverged, or the data is corrupt. Use an earlier step.");
    Finding mismatched(Code::MasterMismatch,
                       "Master weights do not round to the 16-bit copy that was saved with them: rank files "
                       "are swapped, corrupt, or from another run or step. Copy them again.");
    Finding nonFiniteBuffers(Code::NonFiniteBuffer, "Buffers hold NaN or Inf, which is usual for masks.");
    Finding zero(Code::AllZero, "Parameters are all zero, which is usual for untrained biases and LoRA's B.");
    Finding large(Code::BeyondFp16, "Values lie beyond fp16's range of ±65504: export as bf16 or fp32.");

    for (size_t i = 0; i < tensors.size(); ++i) {
        const Tensor& tensor = *tensors[i];
        const Census& census = healths[i].census;
        const bool isBuffer = tensor.kind == TensorKind::Buffer;
        const auto noteIf = [&tensor](bool applies, Finding& finding) {
            if (applies) finding.tensors.push_back(tensor.name);
        };
        noteIf(census.nonFinite() > 0, isBuffer ? nonFiniteBuffers : nonFinite);
        noteIf(!isBuffer && census.zeros > 0 && census.zeros == tensor.weights().count(), zero);
        noteIf(census.beyondFp16 > 0 && isCastable(tensor.weights().dtype(), tensor.quantized), large);
        noteIf(!healths[i].roundsToItsCopy || hasWitnessOfOtherShape(tensor), mismatched);
    }
    Findings findings{nonFinite, mismatched, nonFiniteBuffers, zero, large};
    std::erase_if(findings, [](const Finding& finding) { return finding.tensors.empty(); });
    return findings;
}

}  // namespace

Findings checkValues(const Checkpoint& checkpoint, Job& job) {
    std::vector<const Tensor*> tensors;
    std::vector<ScanTarget> targets;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias() || isPackedIntoFloats(tensor) || tensor.weights().firstLoss() != nullptr)
            continue;
        tensors.push_back(&tensor);
        targets.push_back({&tensor.weights(), hasWitnessOfOtherShape(tensor) ? nullptr : witnessOf(tensor)});
    }

    job.beginPhase("Checking values", bytesOf(targets));
    Findings findings;
    std::vector<Health> healths;
    try {
        healths = healthOf(targets, job);
    } catch (const Error&) {
        healths = healthOneByOne(targets, tensors, job, findings);
    }
    append(findings, findingsOf(tensors, healths));
    return findings;
}

}  // namespace lens
