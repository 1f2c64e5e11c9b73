#include "core/analysis/rounding.h"

#include <algorithm>
#include <unordered_map>

#include "core/analysis/comparison.h"
#include "core/base/error.h"
#include "core/model/derived.h"
#include "core/model/fp8_weights.h"
#include "core/model/nodes.h"
#include "core/transform/lora_names.h"
#include "core/transform/quantize.h"

namespace lens {
namespace {

std::vector<ArchitecturePtr> classesForFp8(const Checkpoint& checkpoint) {
    const Json config = configOf(checkpoint);
    if (config.is_null()) {
        throw Error(Code::CannotQuantize, "{} has no config.json, which tells the layers that become fp8.",
                    checkpoint.location.folder.string());
    }
    std::vector<ArchitecturePtr> classes = architecturesOfType(config);
    requireKnownLayers({.config = config, .architecture = classes.empty() ? nullptr : classes.front()});
    return classes;
}

/// Rounds a checkpoint's tensors under the names that they were trained with.
class Rounder {
public:
    Rounder(const Checkpoint& checkpoint, Precision precision)
        : precision_(precision), quantizer_(precision.scaling) {
        requireOffered(precision);
        if (precision.isFp8()) classes_ = classesForFp8(checkpoint);
    }

    /// The weights, and what they become. Fused experts come as one matrix, whose tiles are the experts' own.
    std::pair<SourcePtr, SourcePtr> round(const Tensor& tensor, Overview::Effort effort) {
        const bool isWhole = effort == Overview::Effort::Exact;
        const SourcePtr& weights = tensor.states[State::Weights];
        if (!isCastable(*weights, tensor)) return {weights, weights};
        if (!isProjection(tensor)) {
            const SourcePtr part = isWhole ? weights : runInMiddleOf(weights);
            return {part, castTo(part, precision_.dtype)};
        }
        if (precision_.scaling == Scaling::PerBlock) requireWholeBlocks(tensor.name, weights->shape());
        const int64_t columns = weights->shape().back();
        const SourcePtr matrix = excerpt(weights, 0, {weights->count() / columns, columns});
        const SourcePtr part = isWhole ? matrix : tilesInMiddleOf(matrix);
        return {part, quantizer_.quantize(part).values};
    }

private:
    /// Whatever wraps the model, and whether or not LoRA wraps the layer.
    bool isProjection(const Tensor& tensor) const {
        if (classes_.empty() || tensor.weights().shape().size() < 2 || tensor.weights().count() == 0)
            return false;
        const LoraName parsed = parseLoraName(tensor.name);
        if (parsed.isFactor()) return false;
        const std::string_view name = parsed.merged;
        for (size_t start = 0; start < name.size();
             start = std::min(name.find('.', start), name.size()) + 1) {
            for (const ArchitecturePtr& known : classes_) {
                if (known->roleOfMatrix(name.substr(start)) == Architecture::MatrixRole::Projection)
                    return true;
            }
        }
        return false;
    }

    static SourcePtr runInMiddleOf(const SourcePtr& weights) {
        const int64_t length = std::min<int64_t>(weights->count(), 4096);
        return excerpt(weights, (weights->count() - length) / 2, {length});
    }

    SourcePtr tilesInMiddleOf(const SourcePtr& matrix) const {
        constexpr int64_t kSampledRows = 4;
        const bool isBlock = precision_.scaling == Scaling::PerBlock;
        const int64_t rows = std::min(matrix->shape()[0], isBlock ? kFp8BlockSize : kSampledRows);
        const SourcePtr band = slice(matrix, 0, {matrix->shape()[0] / rows / 2 * rows, rows});
        return isBlock ? slice(band, 1, {0, kFp8BlockSize}) : band;
    }

    Precision precision_;
    std::vector<ArchitecturePtr> classes_;  // that the config may stand for
    Fp8Quantizer quantizer_;
};

}  // namespace

SourcePtr roundedWeightsOf(const Checkpoint& checkpoint, const std::string& name, Precision precision) {
    const Shape shape = checkpoint.sourceOf({name})->shape();
    const Tensor& tensor = *checkpoint.findOrTied(name);
    return excerpt(Rounder(checkpoint, precision).round(tensor, Overview::Effort::Exact).second, 0, shape);
}

RoundingErrors measureRounding(const Checkpoint& checkpoint, Precision precision, Overview::Effort effort,
                               Job& job) {
    Rounder rounder(checkpoint, precision);
    std::vector<std::pair<SourcePtr, SourcePtr>> pairs;
    std::vector<ScanTarget> targets;
    std::unordered_map<const Tensor*, size_t> places;
    for (const Tensor& tensor : checkpoint.tensors) {
        const Source& weights = tensor.weights();
        if (tensor.isAlias() || !isCastable(weights, tensor) || weights.firstLoss() != nullptr) continue;
        job.throwIfCancelled();
        places[&tensor] = pairs.size();
        pairs.push_back(rounder.round(tensor, effort));
        targets.push_back({pairs.back().first.get(), pairs.back().second.get()});
    }
    job.beginPhase("Rounding the weights", bytesOf(targets));
    const std::vector<Comparison> comparisons = compare(targets, job);

    RoundingErrors errors{.precision = precision, .isExact = effort == Overview::Effort::Exact};
    for (const Tensor& tensor : checkpoint.tensors) {
        const auto place = places.find(&checkpoint.ownerOf(tensor));
        errors.tensors.emplace_back();
        if (place != places.end()) errors.tensors.back() = comparisons[place->second].relative;
    }
    return errors;
}

}  // namespace lens
