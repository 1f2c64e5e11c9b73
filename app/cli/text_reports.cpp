#include "app/cli/text_reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/model/summary.h"

namespace lens::cli {
namespace {

void printTensors(Console& console, const std::string& heading, const std::vector<const Tensor*>& tensors,
                  size_t nameWidth) {
    if (tensors.empty()) return;
    int64_t elements = 0;
    for (const Tensor* tensor : tensors) elements += tensor->isAlias() ? 0 : tensor->weights().count();
    console.print(fmt::format("\n{}: {}, {} elements", heading, plural(std::ssize(tensors), "tensor"),
                              formatCount(elements)));
    for (const Tensor* tensor : tensors) {
        const Source& weights = tensor->weights();
        std::vector<std::string> marks = marksOf(*tensor);
        std::ranges::replace(marks, std::string("tied"), "tied to " + tensor->owner);
        const std::string line = fmt::format("{:<{}}  {:>16}  {:<5} {:>9}  {}", tensor->name, nameWidth,
                                             formatShape(weights.shape()), nameOf(weights.dtype()),
                                             formatBytes(weights.bytes()), join(marks, ", "));
        console.print("  " + line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void printFiles(Console& console, const ExportPlan& plan, size_t most) {
    const std::vector<ExportPlan::File> files = plan.files();
    for (size_t i = 0; i < std::min(files.size(), most); ++i)
        console.print(fmt::format("  {:>9}  {}", formatBytes(files[i].bytes), files[i].name));
    if (files.size() > most) console.print(fmt::format("  and {} more", files.size() - most));
}

std::string describeOutput(const ExportPlan& plan) {
    return fmt::format("{} as {}, {},", plural(plan.tensorCount(), "tensor"), nameOf(plan.options.dtype),
                       formatBytes(plan.totalBytes()));
}

}  // namespace

void printSummary(Console& console, const Checkpoint& checkpoint) {
    console.print(checkpoint.location.path.native());
    console.print(join(summarize(checkpoint), " · "));
}

void printInspection(Console& console, const Checkpoint& checkpoint) {
    printSummary(console, checkpoint);
    std::vector<std::vector<const Tensor*>> groups(checkpoint.groups.size());
    std::array<std::vector<const Tensor*>, 3> others;
    size_t nameWidth = 0;
    for (const Tensor& tensor : checkpoint.tensors) {
        (tensor.group >= 0 ? groups[tensor.group] : others[static_cast<size_t>(tensor.kind)])
            .push_back(&tensor);
        nameWidth = std::clamp<size_t>(tensor.name.size(), nameWidth, 80);
    }
    for (size_t index = 0; index < groups.size(); ++index) {
        const Group& group = checkpoint.groups[index];
        const std::string settings = group.settings();
        printTensors(console,
                     fmt::format("Group {}{}{}", index, group.name.empty() ? "" : " " + group.name,
                                 settings.empty() ? "" : " (" + settings + ")"),
                     groups[index], nameWidth);
    }
    constexpr std::array<const char*, 3> kHeadings{"Parameters", "Frozen", "Buffers"};
    for (size_t kind = 0; kind < others.size(); ++kind)
        printTensors(console, kHeadings[kind], others[kind], nameWidth);

    console.print(fmt::format("\nFindings: {}", summarize(checkpoint.findings)));
    for (const Finding& finding : checkpoint.findings) console.print(Console::describe(finding));
}

void printRanks(Console& console, const Checkpoint& checkpoint) {
    int64_t stored = 0;
    for (const CheckpointFile& file : checkpoint.files) {
        if (file.flatGroups.empty()) continue;
        console.printDiagnostic(fmt::format("{}: flat groups [{}] in {}", file.holder(),
                                            fmt::join(file.flatGroups, "], ["),
                                            file.path.filename().string()));
        for (const int64_t count : file.flatGroups) stored += count;
    }
    std::vector<int64_t> groups(checkpoint.groups.size());
    int64_t trained = 0;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.group < 0 || tensor.isAlias()) continue;
        groups[tensor.group] += tensor.weights().count();
        trained += tensor.weights().count();
    }
    for (int rank = 0; stored == 0 && rank < checkpoint.grid.worldSize(); ++rank) {
        console.printDiagnostic(fmt::format("rank {}: no shard of its own; the whole groups are [{}]", rank,
                                            fmt::join(groups, "], [")));
    }
    console.printDiagnostic(
        fmt::format("elements: {} in the ranks' flat groups, {} in trained parameters, {} in all parameters",
                    stored, trained, totalsOf(checkpoint).parameters));
}

void printPlan(Console& console, const ExportPlan& plan) {
    console.print(fmt::format("Would write {} to {}", describeOutput(plan), plan.folder.string()));
    for (const Shard& shard : plan.shards) {
        console.print(fmt::format("  {:>9}  {}", formatBytes(shard.layout.fileBytes), shard.name));
        for (const TensorHeader& header : shard.headers) {
            console.print(fmt::format("{:15}{}  {}  {}", "", join(header.names, " = "),
                                      formatShape(header.shape), nameOf(header.dtype)));
        }
    }
    for (const SideFile& file : plan.sideFiles)
        console.print(fmt::format("  {:>9}  {}", formatBytes(file.bytes), file.name));
}

void printResult(Console& console, const ExportPlan& plan, const ExportResult& result) {
    if (const auto& task = plan.options.task) {
        console.print(fmt::format("Task {} of {} wrote {}.", task->index + 1, task->count,
                                  plural(result.shardsWritten, "shard")));
    }
    if (result.shardsKept > 0)
        console.print(fmt::format("Resumed: skipped {} that an earlier run finished.",
                                  plural(result.shardsKept, "shard")));
    if (result.outcome == ExportResult::Outcome::LeftToOtherTasks)
        return console.print("The task that finishes the last shard publishes the export.");
    if (result.outcome == ExportResult::Outcome::AlreadyPublished)
        return console.print(fmt::format("The export in {} is complete.", plan.folder.string()));

    console.print(fmt::format("Wrote {} to {} in {}{}", describeOutput(plan), plan.folder.string(),
                              formatDuration(result.seconds), plan.options.verify ? ", verified" : ""));
    printFiles(console, plan, 20);
    if (!result.replaced.empty()) console.print(fmt::format("Replaced {}.", listNames(result.replaced)));
    if (!plan.loadingCode.empty()) console.print("Load it with:\n  " + plan.loadingCode);
}

}  // namespace lens::cli
