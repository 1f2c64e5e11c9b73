#include "core/values/history.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/base/text.h"

namespace lens {
namespace {

Findings troublesAt(const History& history, size_t step) {
    Findings troubles = history.findingsAt(step);
    std::erase_if(troubles, [](const Finding& finding) { return finding.severity == Severity::Note; });
    return troubles;
}

}  // namespace

History History::of(Run run, const History& earlier) {
    History history{.run = std::move(run)};
    history.steps.resize(history.run.steps.size());
    std::vector<std::optional<size_t>> placeNow(earlier.steps.size());
    for (size_t place = 0; place < history.steps.size(); ++place) {
        const RunStep& step = history.run.steps[place];
        const auto same = std::ranges::find_if(earlier.run.steps, [&step](const RunStep& other) {
            return other.stamp == step.stamp && other.save == step.save &&
                   other.isInProgress == step.isInProgress;
        });
        if (same == earlier.run.steps.end()) continue;
        history.steps[place] = earlier.steps[same - earlier.run.steps.begin()];
        placeNow[same - earlier.run.steps.begin()] = place;
    }
    if (std::ranges::count(history.steps, nullptr) < std::ssize(history.steps))
        history.tensors = earlier.tensors;
    for (const auto& [finding, place] : earlier.findings) {
        const bool isOfListing = finding.code == Code::LogGap || finding.code == Code::InProgress;
        if (place && placeNow[*place] && !isOfListing)
            history.findings.push_back({finding, placeNow[*place]});
    }
    history.findings.insert(history.findings.end(), history.run.findings.begin(), history.run.findings.end());
    return history;
}

std::vector<KnownExport> History::exportsOf(size_t step) const {
    if (!steps[step] || steps[step]->identity.empty()) return {};
    const std::string& identity = steps[step]->identity;
    const auto hasIt = [&](const auto& trace) { return trace && trace->identity == identity; };
    if (std::ranges::count_if(steps, hasIt) > 1) return {};

    std::vector<KnownExport> found = run.exports;
    std::erase_if(found, [&](const KnownExport& known) { return known.identity != identity; });
    std::ranges::stable_sort(found, std::greater{}, [](const KnownExport& known) {
        return std::tuple(known.isProven, known.extent, known.insideStep.empty(), known.dtype == "fp32",
                          known.isVerified);
    });
    return found;
}

std::optional<size_t> History::mostChanged(size_t step, const std::vector<size_t>& among) const {
    if (!steps[step]) return std::nullopt;
    std::optional<size_t> most;
    double largest = -1;
    for (const size_t tensor : among) {
        if (!tensors[tensor].isWeight || tensors[tensor].isAlias) continue;
        const TensorTrace trace = steps[step]->of(tensor);
        if (std::isinf(trace.norm)) return tensor;
        if (!std::isfinite(trace.change) || trace.change <= largest) continue;
        largest = trace.change;
        most = tensor;
    }
    return most;
}

Findings History::findingsAt(size_t step) const {
    Findings found;
    for (const auto& [finding, place] : findings) {
        if (place == step) found.push_back(finding);
    }
    if (steps[step]) append(found, steps[step]->health);
    return found;
}

std::string History::healthOf(size_t step) const {
    if (run.steps[step].isInProgress) return "in progress";
    if (!steps[step]) return {};
    if (steps[step]->basis == StepTrace::Basis::Gap) return "damaged";
    std::vector<std::string> words;
    for (const Finding& finding : troublesAt(*this, step)) {
        const std::string word = replaceAll(nameOf(finding.code), "-", " ");
        if (std::ranges::count(words, word) == 0) words.push_back(word);
    }
    if (!words.empty()) return separatedBy(words, ", ");
    return steps[step]->basis == StepTrace::Basis::Whole ? "no faults seen" : "no faults in samples";
}

std::optional<Severity> History::troubleOf(size_t step) const {
    const Findings troubles = troublesAt(*this, step);
    if (troubles.empty()) return std::nullopt;
    return std::ranges::max(troubles, {}, &Finding::severity).severity;
}

bool History::isExact() const {
    return std::ranges::all_of(
        steps, [](const auto& trace) { return trace && trace->basis != StepTrace::Basis::Sample; });
}

std::vector<std::string> History::totals() const {
    int64_t bytes = 0;
    int64_t weightBytes = 0;
    int64_t optimizerBytes = 0;
    for (size_t step = 0; step < steps.size(); ++step) {
        bytes += run.steps[step].bytes;
        if (!steps[step]) continue;
        weightBytes += steps[step]->weightBytes;
        optimizerBytes += steps[step]->optimizerBytes;
    }
    std::vector<std::string> phrases{plural(std::ssize(steps), "step"), formatBytes(bytes) + " on disk"};
    if (std::ranges::count(steps, nullptr) == 0) {
        phrases.push_back(formatBytes(weightBytes) + " of weights");
        phrases.push_back(formatBytes(optimizerBytes) + " of optimizer state");
    }
    if (run.freeBytes) phrases.push_back(formatBytes(*run.freeBytes) + " free");
    return phrases;
}

std::string describeExport(const KnownExport& known) {
    if (!known.isProven) return "not proven";
    std::string words = known.dtype;
    if (known.extent == KnownExport::Extent::Adapter) words += ", the adapter";
    if (known.extent == KnownExport::Extent::Part) words += ", only a part";
    return words + (known.isVerified ? ", verified" : "");
}

}  // namespace lens
