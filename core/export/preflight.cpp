#include "core/export/preflight.h"

#include <unordered_set>

#include "core/analysis/checksums.h"
#include "core/analysis/comparison.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

void verifyInputs(const std::vector<const Item*>& items, Job& job) {
    std::unordered_set<const Storage*> seen;
    std::vector<const Storage*> storages;
    int64_t bytes = 0;
    for (const Item* item : items) {
        item->source->visitParts(item->source->whole(), [&](const Part& part) {
            if (part.storage == nullptr || !part.storage->crc() || !seen.insert(part.storage).second) return;
            storages.push_back(part.storage);
            bytes += part.storage->bytes();
        });
    }
    job.beginPhase("Verifying the inputs", bytes);
    const auto corrupt = findCorruptStorages(storages, job);
    if (!corrupt.empty()) throw Error(describeCorruption(*corrupt[0]));
}

bool needsProof(const Tensor& tensor) {
    return tensor.inferred && !tensor.averaged && tensor.hasSeparateModuleCopy();
}

}  // namespace

void refuseIncomplete(const Checkpoint& checkpoint) {
    for (const Finding& finding : checkpoint.findings) {
        if (!finding.blocksExport) continue;
        throw Error(finding.message + (finding.tensors.empty()
                                           ? ""
                                           : fmt::format("\nIt affects {}.", listNames(finding.tensors))));
    }
}

void proveAndCompare(const Tensor& tensor, Job& job, Findings& findings) {
    if (needsProof(tensor) && !roundsTo(tensor.states[State::Weights], *tensor.states[State::Module], job)) {
        throw Error(
            "No file names the master of {}, and the one that should be it does not round to its 16-bit "
            "copy: files "
            "are damaged or mixed up. Copy them again, or export the 16-bit copy with --state module.",
            tensor.name);
    }
    for (const Copy& copy : tensor.copies) {
        if (copy.source->firstLoss() != nullptr || areEqual(tensor.weights(), *copy.source, job)) continue;
        const std::string fault =
            fmt::format("{} differs from its copy on {}: {}.", tensor.name, copy.label(),
                        compare(tensor.weights(), *copy.source, job).describe(copy.source->shape()));
        if (copy.holder == Copy::Holder::TensorParallelRank) {
            throw Error("{} It was taken for replicated; if it is split or averaged, say so with --tp-rules.",
                        fault);
        }
        findings.push_back({Severity::Warning,
                            "drifted-tie",
                            fault + " The first stage's was exported.",
                            {},
                            {tensor.name}});
    }
}

void runPreflight(const ExportPlan& plan, const std::vector<const Shard*>& shards, Job& job,
                  Findings& findings) {
    std::vector<const Item*> items;
    std::vector<const Tensor*> doubtful;
    std::unordered_set<const Tensor*> seen;
    int64_t bytes = 0;
    for (const Shard* shard : shards) {
        for (const Item& item : shard->items) {
            items.push_back(&item);
            const Tensor* owner =
                item.origin->isAlias() ? plan.checkpoint->tensors.find(item.origin->owner) : nullptr;
            const Tensor& tensor = owner != nullptr ? *owner : *item.origin;
            if (plan.options.state == State::Module || (!needsProof(tensor) && tensor.copies.empty()) ||
                !seen.insert(&tensor).second)
                continue;
            doubtful.push_back(&tensor);
            bytes += tensor.weights().bytes() * std::ssize(tensor.copies) +
                     (needsProof(tensor) ? tensor.states[State::Module]->bytes() : 0);
        }
    }
    if (plan.options.verify) verifyInputs(items, job);
    if (!doubtful.empty()) job.beginPhase("Comparing copies", bytes);
    for (const Tensor* tensor : doubtful) proveAndCompare(*tensor, job, findings);
}

}  // namespace lens
