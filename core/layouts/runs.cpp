#include "core/layouts/runs.h"

#include <re2/re2.h>

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/io/folder.h"

namespace lens {
namespace {

std::optional<int64_t> epochNamedIn(const std::string& name) {
    static const RE2 kEpoch(R"((?i)epoch[-=_]?(\d{1,18}))");
    int64_t epoch = 0;
    return RE2::PartialMatch(name, kEpoch, &epoch) ? std::optional(epoch) : std::nullopt;
}

bool isLastClearlyNewest(const std::vector<std::string>& ordered) {
    const auto isOfSameRun = [&](const std::string& name) {
        return templateOf(name) == templateOf(ordered.front()) &&
               stepNamedIn(name).has_value() == stepNamedIn(ordered.front()).has_value() &&
               !isOfLaterEpoch(name, ordered.back());
    };
    const auto isSecondLast = [](const std::string& name) { return name.starts_with("last-v"); };
    if (ordered.back() == kLastSave) return std::ranges::none_of(ordered, isSecondLast);
    return progressIn(ordered.front()) &&
           progressIn(ordered.back()) != progressIn(ordered[ordered.size() - 2]) &&
           std::ranges::all_of(ordered, isOfSameRun);
}

}  // namespace

std::optional<int64_t> stepNamedIn(const std::string& name) {
    static const RE2 kStep(R"((?i)(?:steps?|iter)[-=_]?(\d{1,18})(?:$|[^k\d]))");
    static const RE2 kTrainers(R"(checkpoint-(\d{1,18}))");
    int64_t step = 0;
    if (RE2::PartialMatch(name, kStep, &step) || RE2::FullMatch(name, kTrainers, &step)) return step;
    return std::nullopt;
}

std::optional<int64_t> progressIn(const std::string& name) {
    static const RE2 kNumber(R"((?i)^(?:(?:checkpoint|ckpt)[-_]?)?(\d{1,9})(?:\.ckpt)?$)");
    if (name == kLastSave) return std::numeric_limits<int64_t>::max();
    if (const auto step = stepNamedIn(name)) return step;
    if (const auto epoch = epochNamedIn(name)) return epoch;
    int64_t number = 0;
    return RE2::PartialMatch(name, kNumber, &number) ? std::optional(number) : std::nullopt;
}

bool isOfLaterEpoch(const std::string& name, const std::string& other) {
    return epochNamedIn(other) && epochNamedIn(name) > epochNamedIn(other);
}

std::string templateOf(std::string name) {
    static const RE2 kValue(
        R"((?i)((?:steps?|iter|epoch|checkpoint|ckpt)[-=_]?|=-?|^)\d+(?:\.\d+)?|\d+\.\d+)");
    RE2::GlobalReplace(&name, kValue, "#");
    return name;
}

bool isNamedLikeALightningSave(const fs::path& path) {
    return path.extension() == ".ckpt" && !path.filename().native().starts_with('.');
}

std::vector<std::string> lightningFilesIn(const fs::path& folder) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return !isNamedLikeALightningSave(name) || !isFile(folder / name);
    });
    return names;
}

std::vector<std::string> lightningSavesIn(const fs::path& folder) {
    std::vector<std::string> names = lightningFilesIn(folder);
    std::erase(names, "model.ckpt");
    return names;
}

std::vector<std::string> inOrderOfSaving(std::vector<std::string> names) {
    std::ranges::stable_sort(names, {}, progressIn);
    return names;
}

Match newestSave(const fs::path& run, const std::vector<std::string>& names) {
    constexpr size_t kMostListed = 20;
    if (names.size() == 1) return {run / names[0]};
    const std::vector<std::string> ordered = inOrderOfSaving(names);
    if (!isLastClearlyNewest(ordered)) {
        throw Error(Code::NoCheckpoint,
                    "{} holds several checkpoints, and their names do not tell which is the newest: {}. "
                    "Open one of them.",
                    run.string(), listNames(names, kMostListed))
            .inFile(run);
    }
    const std::string message = fmt::format("{} holds {}, and the newest was taken: {}.", run.string(),
                                            plural(std::ssize(names), "checkpoint"), ordered.back());
    return {run / ordered.back(), {Finding(Code::ChoseSave, message)}};
}

}  // namespace lens
