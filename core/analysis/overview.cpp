#include "core/analysis/overview.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/analysis/tensor_tally.h"
#include "core/model/nodes.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

/// Reads evenly spread runs of a tensor: the fewer, the more tensors there are. One per thread.
class RunSampler {
public:
    explicit RunSampler(size_t tensors)
        : runs_(std::clamp<int64_t>(kRunsInAll / std::max<int64_t>(static_cast<int64_t>(tensors), 1), 1,
                                    kMostRuns)) {}

    /// Valid until the next call.
    Elements sampleOf(const Source& source) {
        const bool isSmall = source.count() <= runs_ * kRunLength;
        const int64_t runs = isSmall ? 1 : runs_;
        const int64_t length = isSmall ? source.count() : kRunLength;
        const int64_t width = sizeOf(source.dtype());
        std::byte* out = memory_.take(runs * length * width).data();
        const int64_t stride = source.count() / runs;
        for (int64_t run = 0; run < runs; ++run)
            source.gather({run * stride + (stride - length) / 2, length}, out + run * length * width, reads_);
        reads_.run();
        return {source.dtype(), out, runs * length};
    }

private:
    static constexpr int64_t kRunsInAll = 4096;
    static constexpr int64_t kMostRuns = 16;
    static constexpr int64_t kRunLength = 1024;

    int64_t runs_;
    Buffer memory_;
    ReadBatch reads_;
};

struct SamplingWorker {
    explicit SamplingWorker(size_t tensors) : first(tensors), second(tensors) {}

    RunSampler first;
    RunSampler second;
    WorkerBuffers scratch;
};

void forEachOwner(const Checkpoint& checkpoint, Job& job,
                  const std::function<void(size_t index, SamplingWorker& worker)>& use) {
    std::vector<std::optional<SamplingWorker>> workers(job.threads());
    job.parallelFor(static_cast<int64_t>(checkpoint.tensors.size()), [&](int64_t index, int worker) {
        if (!workers[worker]) workers[worker].emplace(checkpoint.tensors.size());
        if (!checkpoint.tensors.at(index).isAlias()) use(index, *workers[worker]);
    });
}

/// Adam's steps, as the result of a scan over both of its moments.
struct AdamSteps {
    int64_t count = 0;
    double squares = 0;
    bool hasGradient = false;

    static AdamSteps of(const Elements& average, const Elements& squaredAverage, WorkerBuffers& scratch) {
        constexpr double kUsualEpsilon = 1e-8;
        const std::span<const float> first = average.as<float>(scratch[0]);
        const std::span<const float> second = squaredAverage.as<float>(scratch[1]);
        AdamSteps steps{.count = average.count};
        for (size_t i = 0; i < first.size(); ++i) {
            if (first[i] == 0 && second[i] == 0) continue;
            const double step = first[i] / (std::sqrt(second[i]) + kUsualEpsilon);
            steps.squares += step * step;
            steps.hasGradient = true;
        }
        return steps;
    }

    void merge(const AdamSteps& other) {
        count += other.count;
        squares += other.squares;
        hasGradient = hasGradient || other.hasGradient;
    }

    /// Zero is kept for no gradient at all, though an old one may have faded from the first moment.
    double size() const {
        if (!hasGradient) return 0;
        return std::max(std::sqrt(squares / static_cast<double>(count)),
                        double{std::numeric_limits<float>::min()});
    }
};

bool hasAdamState(const Tensor& tensor) {
    return std::ranges::all_of(std::array{State::ExpAvg, State::ExpAvgSq}, [&tensor](State state) {
        const SourcePtr& moment = tensor.states[state];
        return moment && moment->count() > 0 && moment->count() == tensor.weights().count() &&
               isFloating(moment->dtype()) && moment->firstLoss() == nullptr;
    });
}

std::optional<double> sampleUpdateSize(const Tensor& tensor, SamplingWorker& worker) {
    if (!hasAdamState(tensor)) return std::nullopt;
    return AdamSteps::of(worker.first.sampleOf(*tensor.states[State::ExpAvg]),
                         worker.second.sampleOf(*tensor.states[State::ExpAvgSq]), worker.scratch)
        .size();
}

/// For moments whose sample was all zero: reads on until the first gradient, or to their end.
double searchForUpdate(const Tensor& tensor, Job& job) {
    constexpr int64_t kAtOnce = int64_t{1} << 22;
    const int64_t count = tensor.weights().count();
    AdamSteps steps;
    for (int64_t first = 0; first < count && !steps.hasGradient; first += kAtOnce) {
        const Shape stretch{std::min(kAtOnce, count - first)};
        const SourcePtr average = excerpt(tensor.states[State::ExpAvg], first, stretch);
        const SourcePtr squaredAverage = excerpt(tensor.states[State::ExpAvgSq], first, stretch);
        steps.merge(scan<AdamSteps>(std::array{ScanTarget{average.get(), squaredAverage.get()}}, job,
                                    [](const Piece& piece, WorkerBuffers& scratch) {
                                        return AdamSteps::of(piece.elements, piece.counterpart, scratch);
                                    })[0]);
        job.advance(average->bytes());
    }
    return steps.size();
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
        forEachRunOfValues(worker.first.sampleOf(tensor.weights()), worker.scratch[0],
                           [&](auto values) { measures.statistics.merge(takeStatistics(values)); });
        measures.updateSize = sampleUpdateSize(tensor, worker);
    });
    shareWithAliases(checkpoint, all);
    return all;
}

std::vector<TensorMeasures> measureTensors(const Checkpoint& checkpoint, Job& job) {
    std::vector<size_t> indices;
    std::vector<int64_t> rowLengths;
    std::vector<ScanTarget> targets;
    for (size_t i = 0; i < checkpoint.tensors.size(); ++i) {
        const Tensor& tensor = checkpoint.tensors.at(i);
        if (tensor.isAlias() || !holdsReadableNumbers(tensor)) continue;
        indices.push_back(i);
        rowLengths.push_back(rowLengthOf(tensor));
        targets.push_back({&tensor.weights()});
    }

    job.beginPhase("Reading the weights", bytesOf(targets));
    const auto tallies = scan<TensorTally>(targets, job, [&](const Piece& piece, WorkerBuffers& scratch) {
        job.advance(std::ssize(piece.elements.bytes()));
        return TensorTally::of(piece, rowLengths[piece.target], scratch[0]);
    });
    std::vector<TensorMeasures> measures(checkpoint.tensors.size());
    for (size_t i = 0; i < tallies.size(); ++i) measures[indices[i]] = tallies[i].measures(rowLengths[i]);
    completeMeasures(checkpoint, measures, job);
    return measures;
}

void completeMeasures(const Checkpoint& checkpoint, std::vector<TensorMeasures>& measures, Job& job) {
    forEachOwner(checkpoint, job, [&](size_t index, SamplingWorker& worker) {
        if (measures[index].basis != TensorMeasures::Basis::Nothing)
            measures[index].updateSize = sampleUpdateSize(checkpoint.tensors.at(index), worker);
    });

    std::vector<size_t> silent;
    int64_t bytes = 0;
    for (size_t i = 0; i < measures.size(); ++i) {
        if (measures[i].updateSize != 0) continue;
        silent.push_back(i);
        bytes += checkpoint.tensors.at(i).states[State::ExpAvg]->bytes();
    }
    if (!silent.empty()) job.beginPhase("Looking for gradients", bytes);
    for (const size_t i : silent) measures[i].updateSize = searchForUpdate(checkpoint.tensors.at(i), job);
    shareWithAliases(checkpoint, measures);
}

}  // namespace lens
