#include "core/analysis/update_size.h"

#include <cmath>

#include "core/model/nodes.h"

namespace lens {
namespace {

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

}  // namespace

std::optional<AdamState> AdamState::of(const Tensor& tensor) {
    const AdamState state{tensor.states[State::ExpAvg], tensor.states[State::ExpAvgSq]};
    for (const SourcePtr& moment : {state.average, state.squaredAverage}) {
        const bool isUsable = moment && moment->count() > 0 && moment->count() == tensor.weights().count() &&
                              isFloating(moment->dtype()) && moment->firstLoss() == nullptr;
        if (!isUsable) return std::nullopt;
    }
    return state;
}

AdamState AdamState::part(Range elements) const {
    return {excerpt(average, elements.first, {elements.count}),
            excerpt(squaredAverage, elements.first, {elements.count})};
}

double UpdateSampler::sizeOf(const AdamState& state) {
    return AdamSteps::of(averages_.sampleOf(*state.average), squaredAverages_.sampleOf(*state.squaredAverage),
                         scratch_)
        .size();
}

double searchForUpdate(const AdamState& state, Job& job) {
    constexpr int64_t kAtOnce = int64_t{1} << 22;
    const auto ofPiece = [](const Piece& piece, WorkerBuffers& scratch) {
        return AdamSteps::of(piece.elements, piece.counterpart, scratch);
    };
    const int64_t count = state.average->count();
    AdamSteps steps;
    for (int64_t first = 0; first < count && !steps.hasGradient; first += kAtOnce) {
        const AdamState next = state.part(clampedTo({first, kAtOnce}, count));
        steps.merge(scan<AdamSteps>(std::array{ScanTarget{next.average.get(), next.squaredAverage.get()}},
                                    job, ofPiece)[0]);
        job.advance(next.average->bytes());
    }
    return steps.size();
}

}  // namespace lens
