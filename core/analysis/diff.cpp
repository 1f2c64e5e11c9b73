#include "core/analysis/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.h"

namespace lens {
namespace {

/// A head that an export dropped still counts, as its config ties it back.
SourcePtr weightsNamed(const Checkpoint& checkpoint, const std::string& name) {
    const Tensor* tensor = checkpoint.tensors.find(name);
    for (size_t i = 0; tensor == nullptr && i < checkpoint.ties.size(); ++i) {
        if (checkpoint.ties[i].alias == name) tensor = checkpoint.tensors.find(checkpoint.ties[i].owner);
    }
    return tensor != nullptr ? tensor->states[State::Weights] : nullptr;
}

void measure(TensorDiff& entry, Job& job) {
    using enum TensorDiff::Status;
    if (!entry.first || !entry.second) {
        entry.status = entry.first ? OnlyInFirst : OnlyInSecond;
    } else if (entry.first->firstLoss() != nullptr || entry.second->firstLoss() != nullptr) {
        entry.status = Unreadable;
    } else if (entry.first->shape() != entry.second->shape()) {
        entry.status = OtherShape;
    } else if (!areEqual(*entry.first, *entry.second, job)) {
        Job unreported(job.stopToken(), {}, job.threads());
        entry.comparison = compare(*entry.first, *entry.second, job);
        const bool firstIsWider = sizeOf(entry.first->dtype()) > sizeOf(entry.second->dtype());
        const bool isRounding = entry.first->dtype() != entry.second->dtype() &&
                                (firstIsWider ? roundsTo(entry.first, *entry.second, unreported)
                                              : roundsTo(entry.second, *entry.first, unreported));
        entry.status = isRounding ? Rounded : Changed;
    }
}

std::string layerOf(const std::string& name) {
    for (size_t start = 0; start < name.size();) {
        const size_t end = std::min(name.find('.', start), name.size());
        if (parseDigits(name.substr(start, end - start))) return name.substr(0, end);
        start = end + 1;
    }
    return name.substr(0, name.rfind('.'));
}

}  // namespace

std::string_view nameOf(TensorDiff::Status status) {
    constexpr std::array<std::string_view, 7> kNames{"same",      "changed",     "rounded",   "only in A",
                                                     "only in B", "other shape", "unreadable"};
    return kNames[static_cast<size_t>(status)];
}

std::string TensorDiff::describe() const {
    switch (status) {
        case Status::Changed:
            return fmt::format("{}; relative change {:.3g}", comparison.describe(first->shape()),
                               comparison.relative);
        case Status::Rounded:
            return fmt::format("only the rounding between {} and {}, by up to {:.4g}", nameOf(first->dtype()),
                               nameOf(second->dtype()), comparison.largest);
        case Status::OtherShape:
            return fmt::format("{} in A, {} in B", formatShape(first->shape()), formatShape(second->shape()));
        default: return std::string(nameOf(status));
    }
}

int64_t Diff::differing() const {
    return std::ssize(tensors) - std::ranges::count(tensors, TensorDiff::Status::Same, &TensorDiff::status);
}

std::string Diff::summary() const {
    if (differing() == 0) return fmt::format("No differences in {}.", plural(std::ssize(tensors), "tensor"));
    std::map<TensorDiff::Status, int64_t> counts;
    for (const TensorDiff& tensor : tensors) ++counts[tensor.status];
    std::vector<std::string> parts;
    for (const auto& [status, count] : counts) {
        if (status != TensorDiff::Status::Same)
            parts.push_back(fmt::format("{} {}", formatExact(count), nameOf(status)));
    }
    return fmt::format("{} of {} {}: {}.", formatExact(differing()), plural(std::ssize(tensors), "tensor"),
                       differing() == 1 ? "differs" : "differ", join(parts, ", "));
}

Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job) {
    Diff result;
    int64_t bytes = 0;
    for (const Tensor& tensor : first.tensors) {
        result.tensors.push_back({.name = tensor.name,
                                  .first = tensor.states[State::Weights],
                                  .second = weightsNamed(second, tensor.name)});
        if (!tensor.isAlias()) bytes += tensor.weights().bytes();
    }
    for (const Tensor& tensor : second.tensors) {
        if (first.tensors.find(tensor.name) != nullptr) continue;
        result.tensors.push_back({.name = tensor.name,
                                  .first = weightsNamed(first, tensor.name),
                                  .second = tensor.states[State::Weights]});
    }
    for (const Checkpoint* side : {&first, &second}) {
        std::ranges::copy_if(side->findings, std::back_inserter(result.damage),
                             [](const Finding& finding) { return finding.severity == Severity::Error; });
    }

    job.beginPhase("Comparing", bytes);
    std::map<std::pair<SourcePtr, SourcePtr>, const TensorDiff*> measured;  // tied names are read once
    for (TensorDiff& entry : result.tensors) {
        const auto [earlier, isNew] = measured.emplace(std::pair(entry.first, entry.second), &entry);
        if (isNew) measure(entry, job);
        entry.status = earlier->second->status;
        entry.comparison = earlier->second->comparison;
    }
    return result;
}

std::vector<LayerChange> changeByLayer(const Diff& diff) {
    std::vector<LayerChange> layers;
    std::unordered_map<std::string, size_t> indices;
    for (const TensorDiff& tensor : diff.tensors) {
        if (!tensor.first || !tensor.second || !isFloating(tensor.first->dtype())) continue;
        const auto [entry, isNew] = indices.emplace(layerOf(tensor.name), layers.size());
        if (isNew) layers.push_back({entry->first});
        double& largest = layers[entry->second].relative;
        if (std::isfinite(tensor.comparison.relative))
            largest = std::max(largest, tensor.comparison.relative);
    }
    return layers;
}

}  // namespace lens
