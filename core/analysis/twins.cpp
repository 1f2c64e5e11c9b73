// Comparing all pairs would read the model many times over. So tensors are sorted into ever smaller groups:
// by form, by a few sampled elements, and by a hash of all. Only what is still together then is compared.

#include "core/analysis/twins.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>

#include "core/analysis/comparison.h"
#include "core/model/derived.h"
#include "core/model/value_reader.h"

namespace lens {
namespace {

using Alike = std::vector<const Tensor*>;

/// Splits each group by a key, which is asked of each tensor in turn. What is then alone is let go.
template <class KeyOf>
std::vector<Alike> splitBy(const std::vector<Alike>& groups, KeyOf keyOf) {
    std::vector<Alike> smaller;
    for (const Alike& group : groups) {
        std::map<std::invoke_result_t<KeyOf, const Source&>, Alike> byKey;
        for (const Tensor* tensor : group) byKey[keyOf(tensor->weights())].push_back(tensor);
        for (auto& [key, alike] : byKey) {
            if (alike.size() > 1) smaller.push_back(std::move(alike));
        }
    }
    return smaller;
}

Alike untiedParameters(const Checkpoint& checkpoint) {
    std::unordered_set<std::string_view> tied;
    for (const Tie& tie : checkpoint.ties) tied.insert(tie.alias);
    Alike parameters;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.kind == TensorKind::Buffer || tied.contains(tensor.name)) continue;
        if (tensor.weights().count() > 1 && tensor.weights().firstLoss() == nullptr)
            parameters.push_back(&tensor);
    }
    return parameters;
}

bool isConstant(const SourcePtr& source) {
    ValueReader reader;
    const SourcePtr some = thinnedOut(source);
    const auto values = reader.values<double>(*some, some->whole());
    return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

struct ContentHash {
    size_t value = 0;

    void merge(const ContentHash& next) { value = value * 31 + next.value; }
};

std::vector<Alike> splitByContent(const std::vector<Alike>& groups, Job& job) {
    std::vector<ScanTarget> targets;
    for (const Alike& group : groups) {
        for (const Tensor* tensor : group) targets.push_back({&tensor->weights()});
    }
    const auto hashes = scan<ContentHash>(targets, job, [](const Piece& piece, WorkerBuffers& /*scratch*/) {
        const auto bytes = piece.elements.bytes();
        return ContentHash{
            std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
    });
    size_t next = 0;
    return splitBy(groups, [&](const Source& /*weights*/) { return hashes[next++].value; });
}

}  // namespace

std::vector<Twins> findTwins(const Checkpoint& checkpoint, Job& job) {
    std::vector<Alike> groups = splitBy({untiedParameters(checkpoint)}, [](const Source& weights) {
        return std::pair(weights.dtype(), weights.shape());
    });
    groups = splitBy(groups, [&job](const Source& weights) {
        job.throwIfCancelled();
        return sampleOf(weights, weights.dtype());
    });
    for (Alike& group : groups) {
        std::erase_if(group, [&job](const Tensor* tensor) {
            job.throwIfCancelled();
            return isConstant(tensor->states[State::Weights]);
        });
    }

    std::vector<Twins> likely;
    std::vector<ScanTarget> pairs;
    for (const Alike& group : splitByContent(groups, job)) {
        for (size_t i = 1; i < group.size(); ++i) {
            likely.push_back({group[0], group[i]});
            pairs.push_back({&group[0]->weights(), &group[i]->weights()});
        }
    }
    const std::vector<Comparison> comparisons = compare(pairs, job);
    std::vector<Twins> twins;
    for (size_t i = 0; i < likely.size(); ++i) {
        if (comparisons[i].differing == 0) twins.push_back(likely[i]);
    }
    return twins;
}

}  // namespace lens
