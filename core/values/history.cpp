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
    History history{.run = std::move(run), .confirmations = earlier.confirmations};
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
    for (size_t i = 0; i + earlier.run.findings.size() < earlier.findings.size(); ++i) {
        const auto& [finding, place] = earlier.findings[i];
        if (placeNow[*place]) history.findings.push_back({finding, placeNow[*place]});
    }
    history.findings.insert(history.findings.end(), history.run.findings.begin(), history.run.findings.end());
    return history;
}

std::vector<KnownExport> History::exportsOf(size_t step) const {
    if (!steps[step] || steps[step]->identity.empty()) return {};
    const StepTrace& trace = *steps[step];
    const auto isAlike = [&trace](const auto& other) { return other && other->identity == trace.identity; };
    const bool needsName = !trace.hasChecksums && std::ranges::count_if(steps, isAlike) > 1;

    std::vector<KnownExport> found;
    for (const KnownExport& candidate : run.exports) {
        if (candidate.identity != trace.identity) continue;
        // Or each of many like steps would have to be compared with the export of every other.
        if (needsName && candidate.folder.filename().native().find(run.steps[step].name) == std::string::npos)
            continue;
        KnownExport known = candidate;
        if (known.isProven && (known.wasTouched || !trace.hasChecksums)) {
            const auto verdict = confirmations.find({run.steps[step].stamp, known.stamp});
            known.isUnread = verdict == confirmations.end();
            known.isProven = !known.isUnread && verdict->second == Confirmation::Confirmed;
            if (!known.isUnread && verdict->second == Confirmation::OtherWeights) continue;
        }
        if (!known.model.empty() && known.model != trace.mainModel) known.extent = KnownExport::Extent::Part;
        if (!trace.otherWeights.empty()) known.extent = std::min(known.extent, KnownExport::Extent::OneModel);
        found.push_back(std::move(known));
    }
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
    for (size_t step = 0; step < steps.size(); ++step) {
        if (!steps[step] || steps[step]->basis == StepTrace::Basis::Sample) return false;
        if (std::ranges::any_of(exportsOf(step), &KnownExport::isUnread)) return false;
    }
    return true;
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
    if (!known.isProven) return known.isUnread ? "not proven until it is read" : "not proven";
    std::string words = known.dtype;
    if (known.extent == KnownExport::Extent::Adapter) words += ", the adapter";
    if (known.extent == KnownExport::Extent::OneModel) words += ", not all of the step's weights";
    if (known.extent == KnownExport::Extent::Part) words += ", only a part";
    if (!known.insideStep.empty()) words += ", goes with " + known.insideStep;
    return words + (known.isVerified ? ", verified" : "");
}

}  // namespace lens
