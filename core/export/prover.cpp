#include "core/export/prover.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/analysis/comparison.h"
#include "core/base/error.h"

namespace lens {
namespace {

/// One, unless the element is computed.
std::vector<const Storage*> storagesAt(const Source& source, int64_t position) {
    std::vector<const Storage*> storages;
    source.visitParts(clampedTo({position, 1}, source.count()), [&](const Part& part) {
        if (part.storage != nullptr) storages.push_back(part.storage);
    });
    return storages;
}

fs::path fileAt(const Source& source, int64_t position) {
    const std::vector<const Storage*> storages = storagesAt(source, position);
    return storages.empty() ? fs::path() : storages[0]->file().path();
}

std::vector<const Storage*> storagesOfBothAt(const Source& first, const Source& second, int64_t position) {
    std::vector<const Storage*> storages = storagesAt(first, position);
    for (const Storage* storage : storagesAt(second, position)) storages.push_back(storage);
    return storages;
}

Finding findingOfMismatch(const Tensor& tensor, int64_t position) {
    const fs::path file = fileAt(tensor.weights(), position);
    const std::string message =
        fmt::format("The master of {} in {} does not round to its 16-bit copy in {}: one of them is damaged, "
                    "or from another "
                    "run or step. Copy them again, or use an earlier step.",
                    tensor.name, file.string(), fileAt(*witnessOf(tensor), position).string());
    return Finding(Code::MasterMismatch, message, file, {tensor.name}).withRemedy(Remedy::ExportModuleCopy);
}

}  // namespace

Prover::Prover(const Checkpoint& checkpoint, const Evidence& evidence, const ExportOptions& options, Job& job)
    : checkpoint_(checkpoint),
      options_(options),
      job_(job),
      ledger_(evidence.checksummed, job, /*keepsNews=*/options.keepsShards()) {}

/// A master that no file names was matched by samples, so samples prove nothing of it.
bool Prover::needsAllOfItsWitness(const Tensor& tensor) const {
    const Source* witness = witnessOf(tensor);
    return (options_.verify || tensor.inferred) && witness != nullptr &&
           witness->shape() == tensor.weights().shape();
}

const Source* Prover::witnessInStep(const Item& item) const {
    const Tensor& tensor = checkpoint_.ownerOf(*item.origin);
    const bool isItsMaster = item.source == tensor.states[State::Weights];
    return isItsMaster && needsAllOfItsWitness(tensor) ? witnessOf(tensor) : nullptr;
}

void Prover::proveFirst(const std::vector<const Item*>& items) {
    if (options_.state == State::Module) return;
    std::unordered_set<const Tensor*> seen;
    std::vector<const Tensor*> sampled;
    std::vector<const Tensor*> whole;
    std::vector<const Tensor*> copied;
    for (const Item* item : items) {
        for (const Tensor* tensor : tensorsBehind(*item, checkpoint_)) {
            const Source* witness = witnessOf(*tensor);
            if (witness == nullptr && tensor->copies.empty()) continue;
            if (tensor->weights().firstLoss() != nullptr || !seen.insert(tensor).second) continue;
            if (!tensor->copies.empty()) copied.push_back(tensor);
            if (witness == nullptr) continue;
            if (witness->shape() != tensor->weights().shape()) {
                fail(Proof::Kind::SixteenBitCopy, findingOfMismatch(*tensor, 0));
            } else if (needsAllOfItsWitness(*tensor) && witness != witnessInStep(*item)) {
                whole.push_back(tensor);
            } else {
                sampled.push_back(tensor);
            }
        }
    }
    job_.beginPhase("Spot-checking the weights", 0);
    judgeMismatches(sampleMasters(sampled, job_));
    compareInFull(whole);
    compareCopies(copied);
}

void Prover::compareInFull(const std::vector<const Tensor*>& tensors) {
    if (tensors.empty()) return;
    std::vector<ScanTarget> pairs;
    pairs.reserve(tensors.size());
    for (const Tensor* tensor : tensors) pairs.push_back({&tensor->weights(), witnessOf(*tensor)});
    job_.beginPhase("Comparing with the 16-bit copy", bytesOf(pairs));
    const auto faults = scan<RoundingFault>(pairs, job_, [&](const Piece& piece, WorkerBuffers& scratch) {
        job_.advance(std::ssize(piece.elements.bytes()));
        return RoundingFault::in(piece, scratch);
    });
    for (size_t i = 0; i < faults.size(); ++i) {
        if (faults[i].position) judgeMismatches({{tensors[i], *faults[i].position}});
    }
}

void Prover::judge(const Item& item, std::optional<int64_t> mismatchAt) {
    if (mismatchAt) judgeMismatches({{&checkpoint_.ownerOf(*item.origin), *mismatchAt}});
}

void Prover::judgeMismatches(const std::vector<MasterMismatch>& mismatches) {
    for (const auto& [tensor, position] : mismatches) {
        failed_.insert(Proof::Kind::SixteenBitCopy);
        if (blameCorruption(storagesOfBothAt(tensor->weights(), *witnessOf(*tensor), position))) continue;
        fail(Proof::Kind::SixteenBitCopy, findingOfMismatch(*tensor, position));
    }
}

void Prover::compareCopies(const std::vector<const Tensor*>& tensors) {
    std::vector<std::pair<const Tensor*, const Copy*>> compared;
    std::vector<ScanTarget> pairs;
    for (const Tensor* tensor : tensors) {
        for (const Copy& copy : tensor->copies) {
            if (copy.source->firstLoss() != nullptr) continue;
            if (copy.source->shape() != tensor->weights().shape()) {
                judgeDifferentCopy(*tensor, copy, 0, "it has another shape");
                continue;
            }
            compared.emplace_back(tensor, &copy);
            pairs.push_back({&tensor->weights(), copy.source.get()});
        }
    }
    if (pairs.empty()) return;
    job_.beginPhase("Comparing copies", bytesOf(pairs));
    const std::vector<Comparison> comparisons = compare(pairs, job_);
    for (size_t i = 0; i < comparisons.size(); ++i) {
        const auto [tensor, copy] = compared[i];
        if (comparisons[i].differing == 0) continue;
        judgeDifferentCopy(*tensor, *copy, comparisons[i].position,
                           comparisons[i].describe(copy->source->shape()));
    }
}

/// Pipeline stages really train their copies apart. Replicas that differ were no replicas.
void Prover::judgeDifferentCopy(const Tensor& tensor, const Copy& copy, int64_t position,
                                const std::string& evidence) {
    if (copy.mustBeEqual()) failed_.insert(Proof::Kind::Replicas);
    if (blameCorruption(storagesOfBothAt(tensor.weights(), *copy.source, position))) return;

    const fs::path file = fileAt(*copy.source, position);
    const std::string fault = fmt::format(
        "{} differs from its copy on {} ({} against {}): {}.", tensor.name, copy.label(),
        fileAt(tensor.weights(), position).filename().string(), file.filename().string(), evidence);
    if (copy.holder == Copy::Holder::TensorParallelRank) {
        const std::string message = fault + " It was taken for replicated, but may be split or averaged.";
        return fail(Proof::Kind::Replicas, {Code::TpRules, message, file, {tensor.name}});
    }
    if (copy.holder == Copy::Holder::Replica) {
        const std::string message = fault +
                                    " Either a file is from another save, or each rank has its own part "
                                    "of the tensor and nothing records which.";
        return fail(Proof::Kind::Replicas, {Code::DriftedTie, message, file, {tensor.name}});
    }
    const std::string message =
        fmt::format("{} The first {}'s was taken.", fault,
                    copy.holder == Copy::Holder::PipelineStage ? "pipeline stage" : "rank");
    warnings_.push_back(Finding(Code::DriftedTie, message, file, {tensor.name}).asWarning());
}

/// Two witnesses that disagree do not say which of them is wrong, but a checksum may.
bool Prover::blameCorruption(const std::vector<const Storage*>& suspects) {
    for (const Storage* suspect : suspects) {
        if (!suspect->crc() || !examined_.insert(suspect).second) continue;
        job_.beginPhase("Looking for the damaged file", suspect->bytes());
        if (findCorruptStorages({suspect}, job_).empty()) continue;
        corrupt_.insert(suspect);
        fail(Proof::Kind::Checksums, findingOfCorruption(*suspect));
    }
    return std::ranges::any_of(suspects, [&](const Storage* suspect) { return corrupt_.contains(suspect); });
}

void Prover::settleChecksums() {
    constexpr int64_t kWorthShowing = 64 << 20;
    if (const int64_t bytes = ledger_.bytesUnseen(); bytes > kWorthShowing) {
        job_.beginPhase("Completing the checksums", bytes);
    }
    for (const Storage* storage : ledger_.settle()) {
        job_.beginPhase("Looking for the damaged file", storage->bytes());
        if (findCorruptStorages({storage}, job_).empty()) {
            throw Error(Code::Checksum,
                        "{} is sound, but what the export read of it was not: a read, or the record of a "
                        "kept shard, was faulty. Run the export again.",
                        storage->file().path().string())
                .inFile(storage->file().path());
        }
        fail(Proof::Kind::Checksums, findingOfCorruption(*storage));
    }
}

void Prover::fail(Proof::Kind kind, const Finding& finding) {
    if (!options_.allowDamage) throw Error(finding.withRemedy(Remedy::AllowDamage));
    failed_.insert(kind);
    const auto known = std::ranges::find_if(warnings_, [&](const Finding& warning) {
        return warning.code == finding.code && warning.file == finding.file;
    });
    if (known == warnings_.end()) return warnings_.push_back(finding.asWarning());
    for (const std::string& name : finding.tensors) {
        if (known->tensors.empty() || known->tensors.back() != name) known->tensors.push_back(name);
    }
}

}  // namespace lens
