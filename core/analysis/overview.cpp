#include "core/analysis/overview.h"

#include <unordered_map>

#include "core/analysis/movement.h"
#include "core/analysis/tensor_tally.h"
#include "core/analysis/update_size.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

struct SamplingWorker {
    explicit SamplingWorker(size_t tensors) : weights(tensors), updates(tensors) {}

    RunSampler weights;
    UpdateSampler updates;
    Buffer scratch;
};

void forEachOwner(const Checkpoint& checkpoint, Job& job,
                  const std::function<void(size_t index, SamplingWorker& worker)>& use) {
    std::vector<std::optional<SamplingWorker>> workers(job.threads());
    job.parallelFor(static_cast<int64_t>(checkpoint.tensors.size()), [&](int64_t index, int worker) {
        if (!workers[worker]) workers[worker].emplace(checkpoint.tensors.size());
        if (!checkpoint.tensors.at(index).isAlias()) use(index, *workers[worker]);
    });
}

/// Visits the tensor and each expert that it stacks, if Adam's state of them was saved.
void forEachWithAdamState(const Tensor& tensor, TensorMeasures& measures,
                          const std::function<void(const AdamState&, TensorMeasures&)>& visit) {
    const std::optional<AdamState> state = AdamState::of(tensor);
    if (!state || measures.basis == TensorMeasures::Basis::Nothing) return;
    visit(*state, measures);
    int64_t first = 0;
    for (TensorMeasures& expert : measures.experts) {
        visit(state->part({first, expert.statistics.count}), expert);
        first += expert.statistics.count;
    }
}

void sampleUpdates(const Tensor& tensor, TensorMeasures& measures, UpdateSampler& sampler) {
    forEachWithAdamState(tensor, measures, [&sampler](const AdamState& state, TensorMeasures& its) {
        its.updateSize = sampler.sizeOf(state);
    });
}

void shareWithAliases(const Checkpoint& checkpoint, std::vector<TensorMeasures>& measures) {
    std::unordered_multimap<const Tensor*, size_t> aliasesOf;
    for (size_t i = 0; i < measures.size(); ++i) {
        const Tensor& tensor = checkpoint.tensors.at(i);
        if (tensor.isAlias()) aliasesOf.emplace(&checkpoint.ownerOf(tensor), i);
    }
    for (size_t i = 0; i < measures.size(); ++i) {
        const auto [first, end] = aliasesOf.equal_range(&checkpoint.tensors.at(i));
        for (auto alias = first; alias != end; ++alias) measures[alias->second] = measures[i];
    }
}

}  // namespace

std::vector<TensorMeasures> sampleTensors(const Checkpoint& checkpoint, Job& job) {
    std::vector<TensorMeasures> all(checkpoint.tensors.size());
    forEachOwner(checkpoint, job, [&](size_t index, SamplingWorker& worker) {
        const Tensor& tensor = checkpoint.tensors.at(index);
        if (!holdsReadableNumbers(tensor)) return;
        TensorMeasures& measures = all[index];
        measures.basis = TensorMeasures::Basis::Sample;
        forEachRunOfValues(worker.weights.sampleOf(tensor.weights()), worker.scratch,
                           [&](auto values) { measures.statistics.merge(takeStatistics(values)); });
        sampleUpdates(tensor, measures, worker.updates);
    });
    shareWithAliases(checkpoint, all);
    return all;
}

std::vector<TensorMeasures> measureTensors(const Checkpoint& checkpoint, Job& job) {
    return measureMovement(checkpoint, nullptr, "Reading the weights", job).measures;
}

void completeMeasures(const Checkpoint& checkpoint, std::vector<TensorMeasures>& measures, Job& job) {
    forEachOwner(checkpoint, job, [&](size_t index, SamplingWorker& worker) {
        sampleUpdates(checkpoint.tensors.at(index), measures[index], worker.updates);
    });

    std::vector<std::pair<AdamState, TensorMeasures*>> silent;
    int64_t bytes = 0;
    for (size_t i = 0; i < measures.size(); ++i) {
        forEachWithAdamState(checkpoint.tensors.at(i), measures[i],
                             [&](const AdamState& state, TensorMeasures& its) {
                                 if (its.updateSize != 0) return;
                                 silent.emplace_back(state, &its);
                                 bytes += state.average->bytes();
                             });
    }
    if (!silent.empty()) job.beginPhase("Looking for gradients", bytes);
    for (const auto& [state, its] : silent) its->updateSize = searchForUpdate(state, job);
    shareWithAliases(checkpoint, measures);
}

}  // namespace lens
