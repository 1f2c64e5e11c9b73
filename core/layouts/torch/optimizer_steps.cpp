// A save into a folder that already holds one replaces the data files first. If it dies then, the old
// metadata describes a mix of two steps, and every checksum is right. Adam's counts of steps are the only
// sign of it. But they are counts of gradients, of which an expert or a pipeline's stage may have had fewer.

#include <algorithm>

#include "core/layouts/torch/optimizer.h"

namespace lens::torch {
namespace {

struct Count {
    SourcePtr source;
    bool isOfAllRanks = false;  // each has a part or a replica of its parameter
    Json value;
};

std::vector<Count> countsIn(const Optimizer& optimizer, int ranks) {
    constexpr size_t kReadOnEveryRank = 2;
    std::vector<Count> counts;
    size_t replicated = 0;
    for (const auto& [name, fields] : optimizer.states) {
        const auto step = fields.find("step");
        if (step == fields.end() || !step->second->boxes || step->second->tensor->count() != 1) continue;
        const bool isOfAllRanks = std::ranges::any_of(fields, [ranks](const auto& field) {
            return field.second->boxes && std::ssize(field.second->boxes->boxes()) >= ranks;
        });
        const BoxList& copies = *step->second->boxes;
        const size_t saved = copies.boxes().size();
        if (saved == 1) counts.push_back({step->second->tensor, isOfAllRanks});
        if (saved == 1 || ++replicated > kReadOnEveryRank) continue;
        for (size_t copy = 0; copy < saved; ++copy) counts.push_back({copies.valuesOf(copy), isOfAllRanks});
    }
    return counts;
}

struct FileCounts {
    std::set<int64_t> values;
    int ofAllRanks = 0;
};

std::map<fs::path, FileCounts> readByFile(std::vector<Count> counts, Job& job) {
    job.parallelFor(std::ssize(counts), [&](int64_t index, int /*worker*/) {
        counts[index].value = Entry{.tensor = counts[index].source}.value();
    });
    std::map<fs::path, FileCounts> byFile;
    for (const Count& count : counts) {
        if (!count.value.is_number_integer()) continue;
        count.source->visitParts({0, 1}, [&](const Part& part) {
            FileCounts& file = byFile[part.storage->file().path()];
            file.values.insert(count.value.get<int64_t>());
            file.ofAllRanks += count.isOfAllRanks ? 1 : 0;
        });
    }
    return byFile;
}

void judgeCounts(Reading& reading, const std::map<fs::path, FileCounts>& byFile, int optimizer) {
    // If parameters differ within one file, they may as well between two.
    if (std::ranges::any_of(byFile, [](const auto& file) { return file.second.values.size() > 1; })) return;
    std::map<int64_t, fs::path> fileOfCount;
    std::set<int64_t> heard;
    for (const auto& [file, counts] : byFile) {
        const int64_t step = *counts.values.begin();
        fileOfCount.emplace(step, file);
        if (counts.ofAllRanks < 2) continue;
        heard.insert(step);
        reading.hear({file, optimizer, {{Subject::OptimizerStep, {fmt::format("optimizer step {}", step)}}}});
    }
    if (fileOfCount.size() < 2 || heard.size() > 1) return;
    const auto& [fewest, behind] = *fileOfCount.begin();
    const auto& [most, ahead] = *fileOfCount.rbegin();
    const std::string message =
        fmt::format("{} records optimizer step {}, where {} records {}. That is right if its parameters had "
                    "fewer gradients, as an expert's may. Otherwise it is from another step: copy this "
                    "save's files again.",
                    behind.string(), fewest, ahead.filename().string(), most);
    reading.report(Finding(Code::OtherStep, message, behind).asWarning());
}

}  // namespace

std::optional<int64_t> hearStepCounts(Reading& reading, const Optimizers& optimizers, int ranks) {
    std::set<int64_t> all;
    int number = 0;
    for (const auto& [key, optimizer] : optimizers.byKey) {
        const std::map<fs::path, FileCounts> byFile = readByFile(countsIn(optimizer, ranks), reading.job());
        for (const auto& [file, counts] : byFile) all.insert(counts.values.begin(), counts.values.end());
        judgeCounts(reading, byFile, number++);
    }
    return all.size() == 1 ? std::optional(*all.begin()) : std::nullopt;
}

}  // namespace lens::torch
