#include "core/model/identity.h"

#include <fmt/format.h>

#include "core/base/checked.h"
#include "core/base/crc.h"
#include "core/model/derived.h"

namespace lens {
namespace {

/// A checksum can take a read to find, and there may be a million of them.
void findChecksums(const TensorTable& tensors, Job& job) {
    job.parallelFor(static_cast<int64_t>(tensors.size()), [&](int64_t index, int /*worker*/) {
        const Source& weights = tensors.at(index).weights();
        weights.visitParts(weights.whole(), [](const Part& part) {
            if (part.storage != nullptr) part.storage->crc();
        });
    });
}

}  // namespace

/// Receipts keep it, so another formula would disown every earlier export.
std::string identityOfWeights(const Checkpoint& checkpoint, Job& job) {
    if (!checkpoint.archivesInFiles.empty()) findChecksums(checkpoint.tensors, job);
    constexpr uint64_t kMixer = 0x9e3779b97f4a7c15;
    constexpr int64_t kMostSampled = 1024;
    uint64_t digest = 0;
    std::vector<const Source*> withoutChecksums;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.isAlias()) continue;
        const Source& weights = tensor.weights();
        bool hasChecksums = true;
        digest = digestOf(tensor.name, digest);
        weights.visitParts(weights.whole(), [&](const Part& part) {
            if (part.storage == nullptr) return;
            hasChecksums = hasChecksums && part.storage->crc();
            digest = digest * kMixer + part.storage->crc().value_or(0);
        });
        if (!hasChecksums && weights.firstLoss() == nullptr) withoutChecksums.push_back(&weights);
    }
    const int64_t stride = ceilDivide(std::ssize(withoutChecksums), kMostSampled);
    for (int64_t i = 0; i < std::ssize(withoutChecksums); i += stride)
        digest = digestOf(sampleOf(*withoutChecksums[i], withoutChecksums[i]->dtype()), digest);
    return fmt::format("{:016x}", digest);
}

}  // namespace lens
