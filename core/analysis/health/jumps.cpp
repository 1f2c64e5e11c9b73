// An optimizer moves all elements at much the same pace, whatever their size. So the yardstick is a tensor's
// *move*, the root mean square of its difference from the step before, and not its relative change, which is
// huge for whatever starts at zero. A jump is a move that neither its peers nor its own past explain:
//
//     step                  8        12       16
//     layers.5.down_proj    0.0021   0.0020   0.0017
//     layers.6.down_proj    0.0020   1.25     0.0016       600 times its peers', and its own before
//     layers.7.down_proj    0.0020   0.0020   0.0016

#include "core/analysis/health/jumps.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/analysis/health/rules.h"
#include "core/values/place.h"

namespace lens {
namespace {

constexpr double kLeastChange = 0.1;

/// All that a tensor's move from one step to the next is held against.
struct Move {
    bool isJump() const {
        constexpr double kAboveBoth = 5;
        constexpr double kAboveOne = 10;
        constexpr double kFarAbove = 20;
        constexpr double kHalf = 0.5;
        const auto isAbove = [this](std::optional<double> usual, double factor) {
            return usual && size >= factor * *usual;
        };
        const std::optional<double> pace = past ? past : future;
        if (hasShrunkBy(10) || (hasGrownBy(30) && (!pace || isAbove(pace, kAboveBoth)))) return true;
        const std::optional<double> ofPeers = ofRole ? ofRole : ofModel;
        if (past > 0) {
            // A whole model may blow up at once, and then only the past is left to go by.
            if (change >= kHalf && isAbove(std::max(*past, ofPeersBefore), kFarAbove)) return true;
            return !isTiny && isAbove(past, kAboveBoth) && isAbove(ofPeers, kAboveBoth);
        }
        // Training may start with a leap, and a head or a bias with a greater one than the rest.
        const bool isResized = hasShrunkBy(1.9) || hasGrownBy(1.9);
        if (isResized && future > 0 && isAbove(future, kFarAbove)) return true;
        if (isTiny || (!ofRole && !isResized)) return false;
        if (!future || past) return isAbove(ofPeers, kAboveOne);
        return isAbove(ofPeers, kAboveBoth) && isAbove(future, kAboveBoth);
    }

    bool hasShrunkBy(double factor) const { return !isTiny && sizeBefore >= 0.001 && growth * factor <= 1; }
    /// What started at zero may grow by any factor.
    bool hasGrownBy(double factor) const { return !isTiny && sizeBefore >= 0.005 && growth >= factor; }

    double size = 0;        // the root mean square of the difference
    double sizeBefore = 0;  // and of the tensor itself
    double change = 0;
    double growth = 1;    // of the norm
    bool isTiny = false;  // too few elements to average chance out
    std::optional<double> ofRole;
    std::optional<double> ofModel;
    double ofPeersBefore = 0;
    std::optional<double> past;  // its own pace; zero while it was frozen
    std::optional<double> future;
};

/// The lower one of two in the middle. Nothing of none.
std::optional<double> middleOf(std::vector<double> values) {
    if (values.empty()) return std::nullopt;
    const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

class JumpSearch {
public:
    explicit JumpSearch(const History& history) : history_(history), roleOf_(history.tensors.size()) {
        std::map<std::tuple<std::string, std::string, int64_t>, size_t> roles;
        for (size_t tensor = 0; tensor < history.tensors.size(); ++tensor) {
            const TracedTensor& traced = history.tensors[tensor];
            if (!traced.isWeight || traced.isAlias || traced.count == 0) continue;
            const Place place = Place::of(traced.name);
            roleOf_[tensor] =
                roles.try_emplace({place.stack, place.role, traced.count}, roles.size()).first->second;
            members_.resize(roles.size());
            members_[roleOf_[tensor]].push_back(tensor);
            weights_.push_back(tensor);
        }
        std::optional<size_t> before;
        for (size_t step = 0; step < history.steps.size(); ++step) {
            if (!history.steps[step] || history.steps[step]->basis == StepTrace::Basis::Gap) continue;
            if (before && history.steps[step]->comparedWith == history.run.steps[*before].name)
                stretches_.push_back({*before, step});
            before = step;
        }
    }

    /// By the step that shows them.
    std::map<size_t, Findings> run() const {
        std::map<size_t, Findings> jumps;
        for (const size_t tensor : weights_) {
            for (size_t at = 0; at < stretches_.size(); ++at) {
                const std::optional<std::string> event = eventOf(tensor, at);
                if (!event) continue;
                const auto [from, to] = stretches_[at];
                const std::string& name = history_.tensors[tensor].name;
                const std::string message =
                    fmt::format("{} {} at {}. {} is the last step from before that.", name, *event,
                                history_.run.steps[to].name, history_.run.steps[from].name);
                jumps[to].push_back({Code::Jump, message, {}, {name}});
                break;
            }
        }
        return jumps;
    }

private:
    /// Two steps that were compared, by their places in the run.
    struct Stretch {
        size_t from = 0;
        size_t to = 0;
    };

    std::optional<std::string> eventOf(size_t tensor, size_t at) const {
        const TensorTrace now = history_.steps[stretches_[at].to]->of(tensor);
        const double normBefore = history_.steps[stretches_[at].from]->of(tensor).norm;
        if (std::isinf(now.norm) && std::isfinite(normBefore)) return "became NaN or Inf";
        if (!std::isfinite(now.distance) || !(now.change >= kLeastChange) || !judged(tensor, at).isJump())
            return std::nullopt;
        if (now.norm <= normBefore / 2)
            return fmt::format("collapsed to {:.2g} times its norm", now.norm / normBefore);
        if (normBefore == 0) return fmt::format("jumped from zero to a norm of {:.3g}", now.norm);
        return fmt::format("jumped by {:.3g} times its norm", now.change);
    }

    Move judged(size_t tensor, size_t at) const {
        constexpr int64_t kFewestElements = 16;
        constexpr size_t kStepsOfPace = 3;
        const int64_t count = history_.tensors[tensor].count;
        const TensorTrace now = history_.steps[stretches_[at].to]->of(tensor);
        const double normBefore = history_.steps[stretches_[at].from]->of(tensor).norm;
        const std::vector<size_t>& role = members_[roleOf_[tensor]];
        Move move{.size = moveOf(tensor, at),
                  .sizeBefore = normBefore / std::sqrt(static_cast<double>(count)),
                  .change = now.change,
                  .growth = now.norm / normBefore,
                  .isTiny = count < kFewestElements,
                  .ofRole = usualMoveOf(role, at),
                  .ofModel = usualMoveOf(weights_, at),
                  .past = paceOf(tensor, at, at - std::min(at, kStepsOfPace), at),
                  .future = paceOf(tensor, at, at + 1, at + 1 + kStepsOfPace)};
        if (at > 0) {
            move.ofPeersBefore =
                usualMoveOf(role, at - 1).value_or(usualMoveOf(weights_, at - 1).value_or(0)) *
                scaleFrom(at - 1, at);
        }
        return move;
    }

    double moveOf(size_t tensor, size_t at) const {
        return history_.steps[stretches_[at].to]->of(tensor).distance /
               std::sqrt(static_cast<double>(history_.tensors[tensor].count));
    }

    /// Among those that moved at all; nothing if they are too few.
    std::optional<double> usualMoveOf(const std::vector<size_t>& peers, size_t at) const {
        constexpr size_t kFewestPeers = 3;
        const auto [known, isNew] = usualMoves_.try_emplace({&peers, at});
        if (!isNew) return known->second;
        std::vector<double> moves;
        for (const size_t peer : peers) {
            if (const double move = moveOf(peer, at); move > 0 && std::isfinite(move)) moves.push_back(move);
        }
        if (moves.size() >= kFewestPeers) known->second = middleOf(std::move(moves));
        return known->second;
    }

    /// The move that the stretches from `first` up to `end` lead one to expect `at` another.
    std::optional<double> paceOf(size_t tensor, size_t at, size_t first, size_t end) const {
        std::vector<double> moves;
        for (size_t other = first; other < std::min(end, stretches_.size()); ++other) {
            if (const double move = moveOf(tensor, other); std::isfinite(move))
                moves.push_back(move * scaleFrom(other, at));
        }
        return middleOf(std::move(moves));
    }

    /// A longer stretch allows a longer move. In a warm-up, it grows faster than the steps do.
    double scaleFrom(size_t other, size_t at) const {
        const double longer = std::max(1.0, lengthOf(at) / lengthOf(other));
        return other < at ? longer * std::sqrt(longer) : longer;
    }

    double lengthOf(size_t at) const {
        const auto [from, to] = stretches_[at];
        const std::optional<int64_t> first = history_.run.steps[from].number;
        const std::optional<int64_t> last = history_.run.steps[to].number;
        return static_cast<double>(first && last > first ? *last - *first : static_cast<int64_t>(to - from));
    }

    const History& history_;
    std::vector<size_t> weights_;
    std::vector<size_t> roleOf_;
    std::vector<std::vector<size_t>> members_;  // of each role
    std::vector<Stretch> stretches_;
    mutable std::map<std::pair<const std::vector<size_t>*, size_t>, std::optional<double>> usualMoves_;
};

}  // namespace

std::vector<RunFinding> findJumps(const History& history) {
    std::vector<RunFinding> findings;
    for (auto& [step, jumps] : JumpSearch(history).run()) {
        const std::string whatTheyShare = fmt::format("jumped at {} too", history.run.steps[step].name);
        for (Finding& jump : withTailAsOne(std::move(jumps), whatTheyShare)) {
            if (history.steps[step]->basis == StepTrace::Basis::Sample)
                jump.details.emplace_back("This was seen in samples.");
            findings.push_back({std::move(jump), step});
        }
    }
    return findings;
}

}  // namespace lens
