#include "core/values/deletion.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/values/address.h"

namespace lens {
namespace {

void addLossOfWeights(const History& history, size_t step, const std::set<std::string>& going,
                      DeletionCost& cost) {
    const std::string& name = history.run.steps[step].name;
    const StepTrace& trace = *history.steps[step];
    std::vector<KnownExport> left = history.exportsOf(step);
    std::erase_if(left, [&going](const KnownExport& known) {
        return !known.isProven || known.extent == KnownExport::Extent::Part ||
               going.contains(known.insideStep);
    });
    const auto isExact = [&trace](const KnownExport& known) {
        return known.dtype == nameOf(DType::F32) || known.dtype == nameOf(trace.dtype);
    };
    if (left.empty()) {
        cost.onlyCopies.push_back(name);
    } else if (std::ranges::none_of(left, isExact)) {
        cost.onlyRounded.push_back(name);
    }
    if (!trace.otherWeights.empty())
        cost.otherWeights.push_back(fmt::format("{} in {}", trace.otherWeights, name));
}

/// Also where that is not known.
bool mayResume(const StepTrace* trace) {
    return trace == nullptr || trace->basis == StepTrace::Basis::Gap || trace->canResume ||
           !trace->otherWeights.empty();
}

/// Empty if the run has no jump, or a step from before its first one stays.
std::string lastBeforeJumpAmong(const History& history, const std::set<std::string>& going) {
    const auto jump = std::ranges::find(history.findings, Code::Jump,
                                        [](const RunFinding& found) { return found.finding.code; });
    if (jump == history.findings.end()) return {};
    std::string last;
    for (size_t place = 0; place < *jump->step; ++place) {
        if (history.troubleOf(place) == Severity::Error) continue;
        last = history.run.steps[place].name;
        if (!going.contains(last)) return {};
    }
    return last;
}

}  // namespace

DeletionCost DeletionCost::of(const History& history, const std::vector<size_t>& steps) {
    const Run& run = history.run;
    std::set<std::string> going;
    for (const size_t step : steps) going.insert(run.steps[step].name);

    DeletionCost cost{.lastBeforeJump = lastBeforeJumpAmong(history, going), .command = "rm -r --"};
    for (size_t place = 0; place < run.steps.size(); ++place) {
        const RunStep& step = run.steps[place];
        const StepTrace* trace = history.steps[place].get();
        if (!going.contains(step.name)) {
            const bool isSound = trace != nullptr && history.troubleOf(place) != Severity::Error;
            if (isSound && !step.isInProgress && trace->canResume) cost.newestResumable = step.name;
            continue;
        }
        cost.freedBytes += step.ownBytes;
        cost.command += ' ' + shellQuote(Address::of(step.root).path.native());
        if (step.isLatest) cost.latest = step.name;
        if (step.isBest) cost.best = step.name;
        if (std::ranges::count(run.exports, step.name, &KnownExport::insideStep) > 0)
            cost.holdingExports.push_back(step.name);
        if (mayResume(trace)) cost.resumable.push_back(step.name);
        cost.links.insert(cost.links.end(), step.linkedAs.begin(), step.linkedAs.end());
        if (trace == nullptr) {
            cost.unread.push_back(step.name);
        } else {
            addLossOfWeights(history, place, going, cost);
        }
    }
    cost.command = commandOn(Address::of(run.location.folder).machine, cost.command);
    return cost;
}

std::vector<std::string> DeletionCost::losses() const {
    std::vector<std::string> sentences;
    const auto add = [&sentences](const std::vector<std::string>& names, std::string_view sentence) {
        if (!names.empty() && !names[0].empty())
            sentences.push_back(replaceAll(sentence, "{}", listNames(names, 3)));
    };
    add(onlyCopies, "You lose the only copy of the weights of {}: no proven export would remain.");
    add(unread, "You may lose the only copy of the weights of {}, not read so far.");
    add({lastBeforeJump}, "No step from before the jump would remain; {} is the last of them.");
    add(otherWeights, "You lose further weights, which the step's export would not hold: {}.");
    add(holdingExports, "You lose an export that lies inside {}, or links into it.");
    add(onlyRounded, "You lose the precise weights of {}: only a rounded export would remain.");
    add(resumable, "You can no longer resume training from {}.");
    if (!resumable.empty()) {
        sentences.back() +=
            newestResumable.empty()
                ? " No sound step to resume from would remain."
                : fmt::format(" The newest that remains is {}; check it first.", newestResumable);
    }
    add({latest}, "`latest` names {}, so you must point it at another step.");
    add(links, "The link {} would lead nowhere.");
    add({best}, "The Trainer took {} for the best model.");
    return sentences;
}

}  // namespace lens
