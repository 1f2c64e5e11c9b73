#include "core/export/master_samples.h"

#include <algorithm>
#include <map>

#include "core/analysis/comparison.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// Two fine-tunings of one base agree in most 16-bit values, so a run is long: it costs one read either way.
constexpr int64_t kSampledRunLength = 512;
constexpr int64_t kRunsOfEachShare = 8;

struct SampledRun {
    const Tensor* tensor = nullptr;
    Range elements;
};

/// For each storage, from the first to the last element that it holds of the source.
std::vector<Range> sharesOf(const Source& source) {
    std::map<const Storage*, Range> byStorage;
    source.visitParts(source.whole(), [&](const Part& part) {
        Range& share = byStorage.try_emplace(part.storage, Range{part.first, 0}).first->second;
        share.count = std::max(share.count, part.last + 1 - share.first);
    });
    std::vector<Range> shares;
    shares.reserve(byStorage.size());
    for (const auto& [storage, share] : byStorage) shares.push_back(share);
    std::ranges::sort(shares, {}, &Range::first);
    return shares;
}

void addRunsOf(const Tensor& tensor, std::vector<SampledRun>& runs) {
    for (const Range share : sharesOf(tensor.weights())) {
        if (share.count <= kRunsOfEachShare * kSampledRunLength) {
            runs.push_back({&tensor, share});
            continue;
        }
        for (int64_t run = 0; run < kRunsOfEachShare; ++run) {
            const int64_t skipped = (share.count - kSampledRunLength) * run / (kRunsOfEachShare - 1);
            runs.push_back({&tensor, {share.first + skipped, kSampledRunLength}});
        }
    }
}

void compareRuns(const std::vector<SampledRun>& runs, Job& job, std::vector<MasterMismatch>& mismatches) {
    std::vector<SourcePtr> excerpts;
    std::vector<ScanTarget> pairs;
    for (const auto& [tensor, elements] : runs) {
        const SourcePtr master = excerpt(tensor->states[State::Weights], elements.first, {elements.count});
        const SourcePtr copy = excerpt(tensor->states[State::Module], elements.first, {elements.count});
        excerpts.insert(excerpts.end(), {master, copy});
        pairs.push_back({master.get(), copy.get()});
    }
    const auto faults = scan<RoundingFault>(pairs, job, RoundingFault::in);
    for (size_t i = 0; i < runs.size(); ++i) {
        if (const auto at = faults[i].position)
            mismatches.push_back({runs[i].tensor, runs[i].elements.first + *at});
    }
}

}  // namespace

std::vector<MasterMismatch> sampleMasters(const std::vector<const Tensor*>& tensors, Job& job) {
    constexpr size_t kRunsAtOnce = 4096;  // bounds the memory
    std::vector<MasterMismatch> mismatches;
    std::vector<SampledRun> runs;
    for (const Tensor* tensor : tensors) {
        addRunsOf(*tensor, runs);
        if (runs.size() < kRunsAtOnce) continue;
        compareRuns(runs, job, mismatches);
        runs.clear();
    }
    compareRuns(runs, job, mismatches);
    return mismatches;
}

}  // namespace lens
