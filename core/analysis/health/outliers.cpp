// A tensor's peers have its role and shape in other layers or experts. Sizes may well grow with depth, so
// being far from the others is not enough. Gaps cut the sorted sizes into clusters, of which one is the usual
// one; an outlier is in another, and far from the usual one's median.
//
//     sizes   0.018  0.019  0.020  0.022  0.031            1.27
//             [        the usual cluster      ]  [ gap ]  outlier

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "core/analysis/health/rules.h"
#include "core/formats/json.h"
#include "core/transform/lora_names.h"
#include "core/values/place.h"

namespace lens {
namespace {

struct Peer {
    double size = 0;  // the root mean square
    const Tensor* tensor = nullptr;
    int expert = -1;  // of those that the tensor stacks
};
using Peers = std::vector<Peer>;

struct Outlier {
    Peer peer;
    double usual = 0;
    std::string_view others;

    double factor() const { return std::max(peer.size / usual, usual / peer.size); }
};

enum class Form { Matrix, Norm, Other };

/// By what factors a tensor must stand apart.
struct Tolerance {
    double above = 0;
    double below = 0;
    double gap = 0;
};

constexpr double kAnyFactor = std::numeric_limits<double>::infinity();
constexpr Tolerance kOfMatrices{.above = 6, .below = 10, .gap = 3};
/// The first layer's norm is often much smaller than the others.
constexpr Tolerance kOfNorms{.above = 8, .below = kAnyFactor, .gap = 4};
/// What starts at zero has only the size that training gave it, and that varies widely.
constexpr Tolerance kWide{.above = 30, .below = kAnyFactor, .gap = 10};

Form formOf(const Tensor& tensor) {
    const Shape& shape = tensor.weights().shape();
    if (mentionsAny(tensor.name, {"bias"}) || startsAtZeroInLora(tensor.name)) return Form::Other;
    if (std::ranges::count_if(shape, [](int64_t side) { return side > 1; }) >= 2) return Form::Matrix;
    return shape.size() == 1 && tensor.name.ends_with("weight") ? Form::Norm : Form::Other;
}

/// Of sorted ones, of which there must be one.
double medianOf(std::span<const Peer> peers) {
    return peers[(peers.size() - 1) / 2].size;
}

std::vector<std::span<const Peer>> clustersOf(std::span<const Peer> sorted, double gap) {
    std::vector<std::span<const Peer>> clusters;
    for (size_t first = 0, end = 1; end <= sorted.size(); ++end) {
        if (end < sorted.size() && sorted[end].size < sorted[end - 1].size * gap) continue;
        clusters.push_back(sorted.subspan(first, end - first));
        first = end;
    }
    return clusters;
}

/// The largest. But a fault may run through most layers, so the size of the model's other tensors of that
/// form settles a tie, and overrules a majority that is very far from it.
std::span<const Peer> usualAmong(const std::vector<std::span<const Peer>>& clusters,
                                 std::optional<double> ofModel) {
    constexpr double kFarFromModel = 20;
    constexpr double kNearModel = 3;
    const auto distance = [ofModel](std::span<const Peer> cluster) {
        return ofModel ? std::max(medianOf(cluster) / *ofModel, *ofModel / medianOf(cluster)) : 1;
    };
    const auto largest = std::ranges::max(clusters, {}, [&](std::span<const Peer> cluster) {
        return std::pair(cluster.size(), -distance(cluster));
    });
    const auto nearest = std::ranges::min(clusters, {}, distance);
    return distance(largest) >= kFarFromModel && distance(nearest) <= kNearModel ? nearest : largest;
}

/// "blocks.#.conv1.weight", where layers lie within layers.
std::string withoutInnerNumbers(const std::string& role) {
    std::string general;
    for (const char letter : role) {
        const bool isInNumber = letter >= '0' && letter <= '9' &&
                                (general.empty() || general.back() == '.' || general.back() == '#');
        if (!isInNumber) general += letter;
        if (isInNumber && !general.ends_with('#')) general += '#';
    }
    return general;
}

class OutlierSearch {
public:
    OutlierSearch(const std::vector<Measured>& all, const RunFacts& facts) : facts_(facts) {
        for (const Measured& one : all) add(one.tensor, one.measures);
        for (auto& [form, peers] : inLayers_) std::ranges::sort(peers, {}, &Peer::size);
    }

    std::vector<Outlier> run() && {
        std::map<Role, Peers> loners;
        for (auto& [role, peers] : byRole_) {
            const auto& [stack, name, shape] = role;
            if (peers.size() == 1) loners[{stack, withoutInnerNumbers(name), shape}].push_back(peers[0]);
            // In a bare sequence of layers, two matrices of one shape are likely its embedding and its head.
            if (peers.size() > 2 || name != "weight") judgeAmongPeers(peers);
        }
        for (auto& [role, peers] : loners) judgeAmongPeers(peers);
        for (const Peer& peer : outsideLayers_) judgeAgainstLayers(peer);
        return std::move(outliers_);
    }

private:
    using Role = std::tuple<std::string, std::string, Shape>;

    void add(const Tensor& tensor, const TensorMeasures& measures) {
        // Plain weights do not say which tensors are buffers.
        const bool isBuffer = tensor.kind == TensorKind::Buffer || mentionsAny(tensor.name, {".running_"});
        if (isBuffer || !isCastable(tensor.weights().dtype(), tensor.quantized)) return;
        Peers peers;
        for (const TensorMeasures& expert : measures.experts)
            peers.push_back(
                {expert.statistics.finite.rootMeanSquare(), &tensor, static_cast<int>(peers.size())});
        if (peers.empty()) peers.push_back({measures.statistics.finite.rootMeanSquare(), &tensor});

        const Place place = Place::of(tensor.name);
        for (const Peer& peer : peers) {
            if (peer.size == 0 || std::isnan(peer.size)) continue;
            if (place.isInLayer() || peer.expert >= 0) {
                byRole_[{place.stack, place.role, tensor.weights().shape()}].push_back(peer);
                inLayers_[formOf(tensor)].push_back(peer);
            } else {
                outsideLayers_.push_back(peer);
            }
        }
    }

    std::optional<double> sizeInLayers(Form form) const {
        const auto found = inLayers_.find(form);
        return form != Form::Other && found != inLayers_.end() ? std::optional(medianOf(found->second))
                                                               : std::nullopt;
    }

    void judgeAmongPeers(Peers& peers) {
        const Form form = formOf(*peers[0].tensor);
        Tolerance tolerance = std::array{kOfMatrices, kOfNorms, kWide}[static_cast<size_t>(form)];
        if (peers.size() == 2 && form != Form::Matrix)
            tolerance.above *= 3;  // one other says little of what is usual
        std::ranges::sort(peers, {}, &Peer::size);
        const std::span<const Peer> usual = usualAmong(clustersOf(peers, tolerance.gap), sizeInLayers(form));
        // Layers that were added to a frozen model start at zero.
        if (std::ranges::all_of(usual,
                                [](const Peer& peer) { return peer.tensor->kind == TensorKind::Frozen; }))
            tolerance.below = kAnyFactor;

        const double median = medianOf(usual);
        for (const Peer& peer : peers) {
            const bool isAbove = peer.size > usual.back().size && peer.size >= median * tolerance.above;
            const bool isBelow = peer.size < usual.front().size && peer.size * tolerance.below <= median;
            if (isAbove || isBelow) outliers_.push_back({peer, median, "its peers"});
        }
    }

    /// With no peers, only the final norm, a head and the table of tokens are known well enough to judge.
    void judgeAgainstLayers(const Peer& peer) {
        const Form form = formOf(*peer.tensor);
        const std::optional<double> usual = sizeInLayers(form);
        if (!usual) return;
        const std::string module = leafOf(parentOf(peer.tensor->name));
        const auto isOneOf = [&module](std::initializer_list<std::string_view> names) {
            return std::ranges::count(names, module) > 0;
        };
        const bool isHead = isOneOf({"lm_head", "embed_out", "output_layer", "score"});
        const bool isOfTokens =
            isOneOf({"embed_tokens", "wte", "word_embeddings", "embed_in", "tok_embeddings"});

        double least = form == Form::Norm || isHead ? *usual * kWide.above : kAnyFactor;
        // Healthy embeddings differ a hundredfold between models, unless the config says at which size they
        // began.
        constexpr double kAboveStart = 15;
        if (const std::optional<double> start = isHead || isOfTokens ? startingSize() : std::nullopt)
            least = std::min(least, kAboveStart * std::max(*start, *usual));
        if (peer.size >= least)
            outliers_.push_back(
                {peer, *usual, form == Form::Norm ? "the layers' norms" : "the layers' matrices"});
    }

    std::optional<double> startingSize() const {
        if (facts_.modelConfigJson.empty()) return std::nullopt;
        const Json config = parseConfig(facts_.modelConfigJson);
        const Json& range = member(config, "initializer_range");
        return range.is_number() ? std::optional(range.get<double>()) : std::nullopt;
    }

    const RunFacts& facts_;
    std::map<Role, Peers> byRole_;
    std::map<Form, Peers> inLayers_;
    Peers outsideLayers_;
    std::vector<Outlier> outliers_;
};

Finding findingOfOutlier(const Outlier& outlier) {
    const auto& [size, tensor, expert] = outlier.peer;
    const bool isLarger = size > outlier.usual;
    const std::string message = fmt::format(
        "{}{} is {:.0f} times {} than {}. Its root mean square is {:.3g} against {:.3g}. "
        "It may have {} in training: compare with earlier steps, and export one from before that.",
        tensor->name, expert >= 0 ? fmt::format(", in expert {},", expert) : "", outlier.factor(),
        isLarger ? "larger" : "smaller", outlier.others, size, outlier.usual,
        isLarger ? "blown up" : "collapsed");
    return {Code::Outlier, message, {}, {tensor->name}};
}

}  // namespace

Findings findOutliers(const std::vector<Measured>& all, const RunFacts& facts) {
    std::vector<Outlier> outliers = OutlierSearch(all, facts).run();
    std::ranges::stable_sort(outliers, std::greater{}, &Outlier::factor);
    Findings findings;
    std::set<const Tensor*> named;  // by its worst expert
    for (const Outlier& outlier : outliers) {
        const Tensor* tensor = outlier.peer.tensor;
        if (tensor->kind == TensorKind::Parameter && named.insert(tensor).second)
            findings.push_back(findingOfOutlier(outlier));
    }
    return findings;
}

}  // namespace lens
