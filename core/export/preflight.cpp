#include "core/export/preflight.h"

#include <fmt/format.h>

#include <unordered_set>

#include "core/analysis/checksums.h"
#include "core/analysis/comparison.h"
#include "core/base/error.h"

namespace lens {
namespace {

[[noreturn]] void throwUnproved(const Tensor& tensor) {
    throw Error(Code::MasterMismatch,
                "No file names the master of {}, and the one that should be it does not round to its 16-bit "
                "copy: files are damaged or mixed up. Copy them again.",
                tensor.name)
        .onTensors({tensor.name})
        .withRemedy(Remedy::ExportModuleCopy);
}

struct Proof {
    bool holds = true;

    void merge(const Proof& other) { holds = holds && other.holds; }
};

void proveInferredMasters(const std::vector<const Tensor*>& tensors, Job& job) {
    std::vector<const Tensor*> doubtful;
    std::vector<ScanTarget> pairs;
    for (const Tensor* tensor : tensors) {
        if (!tensor->inferred || tensor->averaged || !tensor->hasSeparateModuleCopy()) continue;
        const Source& copy = *tensor->states[State::Module];
        if (copy.shape() != tensor->weights().shape()) throwUnproved(*tensor);
        doubtful.push_back(tensor);
        pairs.push_back({&tensor->weights(), &copy});
    }
    if (pairs.empty()) return;

    job.beginPhase("Proving the masters", bytesOf(pairs));
    const std::vector<Proof> proofs =
        scan<Proof>(pairs, job, [&job](const Piece& piece, WorkerBuffers& scratch) {
            job.advance(std::ssize(piece.elements.bytes()));
            return Proof{roundsTo(piece.elements, piece.counterpart, scratch)};
        });
    for (size_t i = 0; i < proofs.size(); ++i) {
        if (!proofs[i].holds) throwUnproved(*doubtful[i]);
    }
}

/// Pipeline stages really train their copies apart. Replicas that differ were no replicas.
Finding judgeDifferentCopy(const Tensor& tensor, const Copy& copy, const std::string& evidence) {
    const std::string fault =
        fmt::format("{} differs from its copy on {}: {}.", tensor.name, copy.label(), evidence);
    if (copy.holder == Copy::Holder::TensorParallelRank) {
        throw Error(Code::TpRules, "{} It was taken for replicated, but may be split or averaged.", fault)
            .onTensors({tensor.name});
    }
    return Finding(Code::DriftedTie, fault + " The first pipeline stage's was taken.", {}, {tensor.name})
        .asWarning();
}

Findings compareCopies(const std::vector<const Tensor*>& tensors, Job& job) {
    Findings findings;
    std::vector<std::pair<const Tensor*, const Copy*>> compared;
    std::vector<ScanTarget> pairs;
    for (const Tensor* tensor : tensors) {
        for (const Copy& copy : tensor->copies) {
            if (copy.source->firstLoss() != nullptr) continue;
            if (copy.source->shape() != tensor->weights().shape()) {
                findings.push_back(judgeDifferentCopy(*tensor, copy, "it has another shape"));
                continue;
            }
            compared.emplace_back(tensor, &copy);
            pairs.push_back({&tensor->weights(), copy.source.get()});
        }
    }
    if (pairs.empty()) return findings;

    job.beginPhase("Comparing copies", bytesOf(pairs));
    const std::vector<Comparison> comparisons = compare(pairs, job);
    for (size_t i = 0; i < comparisons.size(); ++i) {
        const auto [tensor, copy] = compared[i];
        if (comparisons[i].differing == 0) continue;
        findings.push_back(
            judgeDifferentCopy(*tensor, *copy, comparisons[i].describe(copy->source->shape())));
    }
    return findings;
}

}  // namespace

Findings proveWeights(const std::vector<const Tensor*>& tensors, Job& job) {
    proveInferredMasters(tensors, job);
    return compareCopies(tensors, job);
}

void verifyChecksums(const std::vector<const Source*>& sources, Job& job) {
    std::unordered_set<const Storage*> seen;
    std::vector<const Storage*> storages;
    int64_t bytes = 0;
    for (const Source* source : sources) {
        source->visitParts(source->whole(), [&](const Part& part) {
            if (part.storage == nullptr || !part.storage->crc() || seen.contains(part.storage)) return;
            seen.insert(part.storage);
            storages.push_back(part.storage);
            bytes += part.storage->bytes();
        });
    }
    job.beginPhase("Verifying the inputs", bytes);
    const std::vector<const Storage*> corrupt = findCorruptStorages(storages, job);
    if (!corrupt.empty()) throw Error(findingOfCorruption(*corrupt[0]));
}

}  // namespace lens
