#include "core/analysis/diff.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/analysis/comparison.h"
#include "core/transform/counterparts.h"

namespace lens {
namespace {

const Source* weightsNamed(const Checkpoint& checkpoint, const std::string& name) {
    const Tensor* tensor = checkpoint.findOrTied(name);
    return tensor != nullptr ? &tensor->weights() : nullptr;
}

/// The second checkpoint, spelled as the first is.
class SecondSide {
public:
    SecondSide(const Checkpoint& first, const Checkpoint& second)
        : second_(second), respelled_(respelledFor(first, second)) {
        if (!respelled_) return;
        for (const Item& item : *respelled_) byName_.emplace(item.name, item.source.get());
    }

    std::vector<std::string> names() const {
        std::vector<std::string> names;
        if (respelled_) {
            for (const Item& item : *respelled_) names.push_back(item.name);
        } else {
            for (const Tensor& tensor : second_.tensors) names.push_back(tensor.name);
        }
        return names;
    }

    const Source* find(const std::string& name) const {
        if (!respelled_) return weightsNamed(second_, name);
        const auto found = byName_.find(name);
        return found != byName_.end() ? found->second : nullptr;
    }

private:
    const Checkpoint& second_;
    std::optional<StateDict> respelled_;
    std::unordered_map<std::string_view, const Source*> byName_;
};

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

}  // namespace

Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job,
          const std::vector<std::string>& names) {
    Diff result;
    for (const Tensor& tensor : first.tensors) result.tensors.push_back({tensor.name});
    const SecondSide secondSide(first, second);
    for (std::string& name : secondSide.names()) {
        if (first.tensors.find(name) == nullptr) result.tensors.push_back({std::move(name)});
    }
    if (const std::set<std::string> wanted(names.begin(), names.end()); !wanted.empty())
        std::erase_if(result.tensors,
                      [&wanted](const TensorDiff& entry) { return !wanted.contains(entry.name); });

    std::vector<ScanTarget> pairs;
    std::map<std::pair<const Source*, const Source*>, size_t> indexOfPair;  // tied names are read once
    std::vector<std::pair<TensorDiff*, size_t>> awaited;
    for (TensorDiff& entry : result.tensors) {
        const Source* inFirst = weightsNamed(first, entry.name);
        const Source* inSecond = secondSide.find(entry.name);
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

    for (const Checkpoint* side : {&first, &second}) {
        for (const Finding& finding : side->findings) {
            if (finding.severity == Severity::Error) result.damage.push_back(finding);
        }
    }
    return result;
}

}  // namespace lens
