#include "core/analysis/diff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "core/analysis/comparison.h"
#include "core/base/text.h"

namespace lens {
namespace {

const Source* weightsNamed(const Checkpoint& checkpoint, const std::string& name) {
    const Tensor* tensor = checkpoint.findOrTied(name);
    return tensor != nullptr ? &tensor->weights() : nullptr;
}

/// Nothing if only the values can tell.
std::optional<TensorDiff::Status> statusByForm(const TensorDiff& entry) {
    using enum TensorDiff::Status;
    if (!entry.first) return OnlyInSecond;
    if (!entry.second) return OnlyInFirst;
    if (entry.first->isLost || entry.second->isLost) return Unreadable;
    if (entry.first->shape != entry.second->shape) return OtherShape;
    return std::nullopt;
}

TensorDiff::Status statusByValue(const Comparison& comparison) {
    using enum TensorDiff::Status;
    if (comparison.differing == 0) return Same;
    return comparison.isRounding ? Rounded : Changed;
}

std::string layerOf(const std::string& name) {
    for (size_t start = 0; start < name.size();) {
        const size_t end = std::min(name.find('.', start), name.size());
        if (parseDigits(name.substr(start, end - start))) return name.substr(0, end);
        start = end + 1;
    }
    return name.substr(0, name.rfind('.'));
}

std::vector<LayerChange> changeByLayer(const std::vector<TensorDiff>& tensors) {
    std::vector<LayerChange> layers;
    std::unordered_map<std::string, size_t> indices;
    for (const TensorDiff& tensor : tensors) {
        if (!tensor.first || !tensor.second || !isFloating(tensor.first->dtype)) continue;
        const auto [entry, isNew] = indices.emplace(layerOf(tensor.name), layers.size());
        if (isNew) layers.push_back({entry->first});
        double& largest = layers[entry->second].relative;
        if (std::isfinite(tensor.comparison.relative))
            largest = std::max(largest, tensor.comparison.relative);
    }
    return layers;
}

}  // namespace

Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job) {
    Diff result;
    for (const Tensor& tensor : first.tensors) result.tensors.push_back({tensor.name});
    for (const Tensor& tensor : second.tensors) {
        if (first.tensors.find(tensor.name) == nullptr) result.tensors.push_back({tensor.name});
    }

    std::vector<ScanTarget> pairs;
    std::map<std::pair<const Source*, const Source*>, size_t> indexOfPair;  // tied names are read once
    std::vector<std::pair<TensorDiff*, size_t>> awaited;
    for (TensorDiff& entry : result.tensors) {
        const Source* inFirst = weightsNamed(first, entry.name);
        const Source* inSecond = weightsNamed(second, entry.name);
        if (inFirst != nullptr) entry.first = inFirst->form();
        if (inSecond != nullptr) entry.second = inSecond->form();
        if (const auto status = statusByForm(entry)) {
            entry.status = *status;
            continue;
        }
        const auto [known, isNew] = indexOfPair.emplace(std::pair(inFirst, inSecond), pairs.size());
        if (isNew) pairs.push_back({inFirst, inSecond});
        awaited.emplace_back(&entry, known->second);
    }

    job.beginPhase("Comparing", bytesOf(pairs));
    const std::vector<Comparison> comparisons = compare(pairs, job);
    for (const auto& [entry, index] : awaited) {
        entry->comparison = comparisons[index];
        entry->status = statusByValue(entry->comparison);
    }
    result.layers = changeByLayer(result.tensors);

    for (const Checkpoint* side : {&first, &second}) {
        for (const Finding& finding : side->findings) {
            if (finding.severity == Severity::Error) result.damage.push_back(finding);
        }
    }
    return result;
}

}  // namespace lens
