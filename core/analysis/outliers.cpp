// A tensor's peers have its role and shape in other layers or experts. Sizes may well grow with depth, so
// being far from the peers' median is not enough: in the sorted sizes, a gap must also lie between the median
// and the tensor.
//
//     sizes   0.018  0.019  0.020  0.020  0.022  0.031        1.27
//                                  median              [ gap ] outlier

#include "core/analysis/outliers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/transform/lora_names.h"
#include "core/values/place.h"

namespace lens {
namespace {

struct Peer {
    double size = 0;  // the root mean square
    size_t tensor = 0;

    auto operator<=>(const Peer&) const = default;
};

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

bool isWeightMatrix(const Tensor& tensor) {
    const auto longSides =
        std::ranges::count_if(tensor.weights().shape(), [](int64_t side) { return side > 1; });
    return longSides >= 2 && tensor.name.find("bias") == std::string::npos &&
           !startsAtZeroInLora(tensor.name);
}

Tolerance toleranceOf(const Tensor& tensor) {
    if (isWeightMatrix(tensor)) return kOfMatrices;
    return tensor.weights().shape().size() == 1 && tensor.name.ends_with("weight") ? kOfNorms : kWide;
}

struct Outlier {
    size_t tensor = 0;
    double size = 0;
    double usual = 0;
    std::string_view peers = "its peers in other layers";

    double factor() const { return std::max(size / usual, usual / size); }
};

void addThoseApart(std::vector<Peer> peers, const Tolerance& tolerance, std::vector<Outlier>& outliers) {
    std::ranges::sort(peers);
    const size_t middle = (peers.size() - 1) / 2;
    const double usual = peers[middle].size;
    bool isPastGap = false;
    for (size_t i = middle + 1; i < peers.size(); ++i) {
        isPastGap = isPastGap || peers[i].size >= peers[i - 1].size * tolerance.gap;
        if (isPastGap && peers[i].size >= usual * tolerance.above)
            outliers.push_back({peers[i].tensor, peers[i].size, usual});
    }
    isPastGap = false;
    for (size_t i = middle; i-- > 0;) {
        isPastGap = isPastGap || peers[i].size * tolerance.gap <= peers[i + 1].size;
        if (isPastGap && peers[i].size * tolerance.below <= usual)
            outliers.push_back({peers[i].tensor, peers[i].size, usual});
    }
}

/// The tensors that can be compared, sorted into peers.
struct PeerGroups {
    PeerGroups(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures) {
        std::vector<double> matrixSizes;
        for (size_t i = 0; i < measures.size(); ++i) {
            const Tensor& tensor = checkpoint.tensors.at(i);
            const Peer peer{measures[i].statistics.finite.rootMeanSquare(), i};
            if (tensor.isAlias() || tensor.kind == TensorKind::Buffer || !(peer.size > 0) ||
                !isCastable(tensor.weights().dtype(), tensor.quantized))
                continue;
            Place place = Place::of(tensor.name);
            if (place.isInLayer()) {
                byRole[{std::move(place.stack), std::move(place.role), tensor.weights().shape()}].push_back(
                    peer);
                if (isWeightMatrix(tensor)) matrixSizes.push_back(peer.size);
            } else if (tensor.name.ends_with("lm_head.weight")) {
                heads.push_back(peer);
            }
        }
        std::ranges::sort(matrixSizes);
        if (!matrixSizes.empty()) usualMatrixSize = matrixSizes[(matrixSizes.size() - 1) / 2];
    }

    std::map<std::tuple<std::string, std::string, Shape>, std::vector<Peer>> byRole;
    std::vector<Peer> heads;
    std::optional<double> usualMatrixSize;
};

std::vector<Outlier> outliersAmong(const PeerGroups& groups, const Checkpoint& checkpoint) {
    std::vector<Outlier> outliers;
    for (const auto& [role, peers] : groups.byRole) {
        const Tensor& any = checkpoint.tensors.at(peers[0].tensor);
        if (peers.size() > 2) {
            addThoseApart(peers, toleranceOf(any), outliers);
        } else if (peers.size() == 2 && isWeightMatrix(any)) {
            // Of two that disagree, the odd one is that farther from the model's other matrices.
            const auto [small, large] = std::minmax(peers[0], peers[1]);
            const double usual = groups.usualMatrixSize.value_or(0);
            const bool isLargeOdd = large.size * small.size >= usual * usual;
            addThoseApart({small, large, isLargeOdd ? small : large}, kOfMatrices, outliers);
        }
    }
    // A head has no peers. Nor has an embedding, whose size, unlike a head's, varies a hundredfold between
    // models.
    for (const Peer& head : groups.heads) {
        if (groups.usualMatrixSize && head.size >= *groups.usualMatrixSize * kWide.above)
            outliers.push_back({head.tensor, head.size, *groups.usualMatrixSize, "the layers' matrices"});
    }
    return outliers;
}

Finding findingOfOutlier(const Outlier& outlier, const std::string& name) {
    const bool isLarger = outlier.size > outlier.usual;
    const std::string message =
        fmt::format("{} is {:.0f} times {} than {}. Its root mean square is {:.3g} against {:.3g}. It may "
                    "have {} in training: compare with earlier steps, and export one from before that.",
                    name, outlier.factor(), isLarger ? "larger" : "smaller", outlier.peers, outlier.size,
                    outlier.usual, isLarger ? "blown up" : "collapsed");
    return {Code::Outlier, message, {}, {name}};
}

}  // namespace

Findings findOutliers(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures) {
    std::vector<Outlier> outliers = outliersAmong(PeerGroups(checkpoint, measures), checkpoint);
    std::ranges::stable_sort(outliers, std::greater{}, &Outlier::factor);
    Findings findings;
    for (const Outlier& outlier : outliers) {
        const Tensor& tensor = checkpoint.tensors.at(outlier.tensor);
        if (tensor.kind == TensorKind::Parameter) findings.push_back(findingOfOutlier(outlier, tensor.name));
    }
    return findings;
}

}  // namespace lens
