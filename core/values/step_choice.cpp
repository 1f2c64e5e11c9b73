#include "core/values/step_choice.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

std::vector<RunStep> stepsCalled(const std::string& word, const Run& run) {
    const std::optional<int64_t> number = parseDigits(word);
    std::vector<RunStep> steps = run.steps;
    std::erase_if(steps,
                  [&](const RunStep& step) { return number ? step.number != number : step.name != word; });
    return steps;
}

}  // namespace

std::string namesOfSteps(const std::vector<RunStep>& steps) {
    constexpr size_t kMostListed = 20;
    std::vector<std::string> names(steps.size());
    std::ranges::transform(steps, names.begin(), &RunStep::name);
    return listNames(names, kMostListed);
}

StepChoice::StepChoice(std::string_view text) {
    constexpr std::string_view kLast = "last:";
    const Error malformed(
        Code::BadUsage, "'{}' is no choice of steps: expected all, last:N, or a list such as 4,8,12.", text);
    if (text == "all") return;
    if (text.starts_with(kLast)) {
        last_ = parseDigits(text.substr(kLast.size()));
        if (last_.value_or(0) == 0) throw Error(malformed);
        return;
    }
    for (size_t first = 0, end = 0; first <= text.size(); first = end + 1) {
        end = std::min(text.find(',', first), text.size());
        listed_.emplace_back(trim(text.substr(first, end - first)));
        if (listed_.back().empty()) throw Error(malformed);
    }
}

std::string StepChoice::textFor(const Run& run, const std::vector<RunStep>& steps) {
    std::vector<std::string> words;
    words.reserve(steps.size());
    for (const RunStep& step : steps)
        words.push_back(run.isOrderKnown && step.number ? std::to_string(*step.number) : step.name);
    return separatedBy(words, ",");
}

std::vector<RunStep> StepChoice::stepsOf(const Run& run, bool areAveraged) const {
    if (!listed_.empty()) return listedStepsOf(run);
    const std::string folder = run.location.folder;
    std::vector<RunStep> steps = run.steps;
    std::erase_if(steps, [](const RunStep& step) { return step.isInProgress; });
    if (!run.isOrderKnown && (last_ || areAveraged)) {
        throw Error(
            Code::BadSteps,
            "The saves in {} may be of several runs, or their order is unknown: {}. List the names of "
            "those that you mean.",
            folder, namesOfSteps(steps));
    }
    if (std::ssize(steps) < last_.value_or(1)) {
        throw Error(Code::BadSteps, "{} has {}, but {} needed. Choose fewer, or wait for the trainer.",
                    folder, plural(std::ssize(steps), "finished step"),
                    last_ > 1 ? fmt::format("{} are", *last_) : "one is");
    }
    if (last_) steps.erase(steps.begin(), steps.end() - *last_);
    const auto fork = std::find_if(steps.begin() + 1, steps.end(),
                                   [](const RunStep& step) { return step.startsAnotherTry; });
    if (areAveraged && fork != steps.end()) {
        throw Error(Code::BadSteps,
                    "{} is of another try than the step before it. List the steps that you mean.",
                    fork->root.string());
    }
    return steps;
}

std::vector<RunStep> StepChoice::listedStepsOf(const Run& run) const {
    const std::string folder = run.location.folder;
    std::set<std::string> names;
    for (const std::string& word : listed_) {
        const std::vector<RunStep> called = stepsCalled(word, run);
        if (called.empty()) {
            throw Error(Code::BadSteps, "{} has no step {}. Choose among {}.", folder, word,
                        namesOfSteps(run.steps));
        }
        if (called.size() > 1) {
            throw Error(Code::BadSteps, "{} has several saves of step {}: {}. List their names instead.",
                        folder, word, namesOfSteps(called));
        }
        if (called[0].isInProgress)
            throw Error(Code::BadSteps, "{} is still being written. Wait for it.", called[0].root.string());
        if (!names.insert(called[0].name).second)
            throw Error(Code::BadUsage, "{} is listed twice. Name each step once.", called[0].name);
    }
    std::vector<RunStep> steps = run.steps;
    std::erase_if(steps, [&names](const RunStep& step) { return !names.contains(step.name); });
    return steps;
}

ExportOptions optionsForStep(ExportOptions options, const RunStep& step) {
    fs::path name = step.name;
    if (options.format == kLightningFormat) {
        if (name.extension() != ".ckpt") name += ".ckpt";
    } else {
        // The slash keeps a name such as iter_500.pth from meaning one file.
        name = (step.isFile ? name.stem() : name) / "";
    }
    options.destination /= name;
    options.isOneOfSteps = true;
    return options;
}

ExportOptions optionsForMean(ExportOptions options, const std::vector<RunStep>& steps) {
    for (size_t i = 0; i + 1 < steps.size(); ++i) options.averagedWith.push_back(steps[i].save);
    return options;
}

}  // namespace lens
