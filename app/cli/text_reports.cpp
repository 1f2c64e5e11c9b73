#include "app/cli/text_reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/base/text.h"

namespace lens::cli {
namespace {

void printSummary(Console& console, const CheckpointInfo& checkpoint) {
    console.print(checkpoint.location.path.native());
    console.print(separatedBy(checkpoint.summary(), " · "));
}

void printTensors(Console& console, const std::string& heading, const std::vector<const TensorInfo*>& tensors,
                  size_t nameWidth) {
    if (tensors.empty()) return;
    int64_t elements = 0;
    for (const TensorInfo* tensor : tensors) elements += tensor->isAlias() ? 0 : tensor->count();
    console.print("");
    console.print(fmt::format("{}: {}, {} elements", heading, plural(std::ssize(tensors), "tensor"),
                              formatCount(elements)));
    for (const TensorInfo* tensor : tensors) {
        const std::string line = fmt::format(
            "{:<{}}  {:>16}  {:<5} {:>9}  {}", tensor->name, nameWidth, formatShape(tensor->shape),
            nameOf(tensor->dtype()), formatBytes(tensor->bytes()), separatedBy(tensor->marksInFull(), ", "));
        console.print("  " + line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

std::string headingOf(const Group& group, size_t number) {
    std::string heading = fmt::format("Group {}", number);
    if (!group.name.empty()) heading += ' ' + group.name;
    if (!group.settings().empty()) heading += " (" + group.settings() + ')';
    return heading;
}

size_t widthOfNames(const std::vector<TensorInfo>& tensors) {
    size_t width = 0;
    for (const TensorInfo& tensor : tensors) width = std::clamp<size_t>(tensor.name.size(), width, 80);
    return width;
}

std::string columnsOf(const TensorInfo& tensor, const TensorMeasures& measures) {
    if (measures.basis == TensorMeasures::Basis::Nothing)
        return tensor.isLost() ? "  lost" : "  packed codes, not numbers";
    const Moments& finite = measures.statistics.finite;
    const Census& census = measures.statistics.census;
    std::string columns;
    const auto add = [&columns](std::optional<double> value) {
        columns += fmt::format(" {:>10}", value ? fmt::format("{:.4g}", *value) : "-");
    };
    for (const double value : {finite.min, finite.max, finite.mean, finite.deviation(), finite.norm()})
        add(finite.count > 0 ? std::optional(value) : std::nullopt);
    columns += fmt::format(" {:>10} {:>10} {:>10}", census.zeros, census.nans, census.infinities);
    add(measures.updateSize);
    return columns;
}

void printFile(Console& console, const ExportContents::File& file) {
    console.print(fmt::format("  {:>9}  {}", formatBytes(file.bytes), file.name));
}

std::string describeOutput(const ExportContents& contents) {
    return fmt::format("{}, {}, to {}", contents.summary(), formatBytes(contents.totalBytes()),
                       contents.folder.string());
}

void printSomeFiles(Console& console, const std::vector<ExportContents::File>& files) {
    constexpr size_t kMostFiles = 20;
    for (size_t i = 0; i < std::min(files.size(), kMostFiles); ++i) printFile(console, files[i]);
    if (files.size() > kMostFiles) console.print(fmt::format("  and {} more", files.size() - kMostFiles));
}

void printHowToLoad(Console& console, const ExportContents& contents) {
    if (!contents.configLine.empty()) {
        console.print("Add this to DeepSpeed's config:");
        console.print("  " + contents.configLine);
    }
    if (!contents.loadingCode.empty()) {
        console.print("Load it with:");
        console.print("  " + contents.loadingCode);
    }
    for (const Finding& caveat : contents.caveats) console.printDiagnostic(caveat);
}

}  // namespace

void printInspection(Console& console, const CheckpointInfo& checkpoint,
                     const std::vector<TensorInfo>& tensors) {
    constexpr std::array<const char*, 3> kKinds{"Parameters", "Frozen", "Buffers"};
    std::vector<std::vector<const TensorInfo*>> byGroup(checkpoint.groups.size());
    std::array<std::vector<const TensorInfo*>, kKinds.size()> byKind;
    const size_t nameWidth = widthOfNames(tensors);
    for (const TensorInfo& tensor : tensors) {
        auto& section = tensor.group >= 0 ? byGroup[tensor.group] : byKind[static_cast<size_t>(tensor.kind)];
        section.push_back(&tensor);
    }

    printSummary(console, checkpoint);
    for (size_t group = 0; group < byGroup.size(); ++group) {
        printTensors(console, headingOf(checkpoint.groups[group], group), byGroup[group], nameWidth);
    }
    for (size_t kind = 0; kind < byKind.size(); ++kind)
        printTensors(console, kKinds[kind], byKind[kind], nameWidth);
    if (!checkpoint.choices.models.empty()) {
        console.print("");
        console.print("Models, for --model:");
    }
    for (const ModelInfo& model : checkpoint.choices.models) {
        console.print(fmt::format("  {}: {}, {} parameters", model.name, plural(model.tensors, "tensor"),
                                  formatCount(model.parameters)));
    }
    console.print("");
    console.print(fmt::format("Findings: {}", summarize(checkpoint.findings)));
    for (const Finding& finding : checkpoint.findings) console.print(finding);
}

void printRanks(Console& console, const CheckpointInfo& checkpoint) {
    int64_t stored = 0;
    for (const CheckpointFile& file : checkpoint.files) {
        if (file.flatGroups.empty()) continue;
        console.printDiagnostic(fmt::format("{}: flat groups [{}] in {}", file.holder(checkpoint.facts.grid),
                                            fmt::join(file.flatGroups, "], ["),
                                            file.path.filename().string()));
        stored += std::reduce(file.flatGroups.begin(), file.flatGroups.end());
    }
    const std::vector<int64_t>& groups = checkpoint.totals.groupElements;
    for (int rank = 0; stored == 0 && rank < checkpoint.facts.grid.worldSize(); ++rank) {
        console.printDiagnostic(fmt::format("rank {}: no shard of its own; the whole groups are [{}]", rank,
                                            fmt::join(groups, "], [")));
    }
    console.printDiagnostic(
        fmt::format("elements: {} in the ranks' flat groups, {} in trained parameters, {} in all parameters",
                    stored, std::reduce(groups.begin(), groups.end()), checkpoint.totals.parameters));
}

void printCheck(Console& console, const CheckpointInfo& checkpoint, const Findings& findings) {
    printSummary(console, checkpoint);
    for (const Finding& finding : findings) {
        const size_t mostTensors = finding.severity == Severity::Error ? 50 : 5;
        console.print(finding, mostTensors);
    }
    console.print(fmt::format("Checked {} in {}: {}.", plural(checkpoint.totals.tensors, "tensor"),
                              plural(std::ssize(checkpoint.files), "file"), summarize(findings)));
}

void printStats(Console& console, const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& tensors,
                const Overview& overview) {
    constexpr std::array kHeadings{"min",   "max", "mean", "deviation", "norm",
                                   "zeros", "NaN", "Inf",  "update"};
    const size_t nameWidth = widthOfNames(tensors);
    printSummary(console, checkpoint);
    console.print("");
    console.print(fmt::format("{:<{}} {:>10}", "", nameWidth, fmt::join(kHeadings, " ")));
    for (size_t i = 0; i < tensors.size(); ++i)
        console.print(
            fmt::format("{:<{}}{}", tensors[i].name, nameWidth, columnsOf(tensors[i], overview.tensors[i])));
    console.print("");
    console.print(fmt::format("Findings: {}", summarize(overview.findings)));
    for (const Finding& finding : overview.findings) console.print(finding);
    if (countOf(overview.findings, Severity::Note) < std::ssize(overview.findings))
        console.print(
            "These figures take the files as they are. `check` tells whether a damaged file is the cause.");
}

void printDiff(Console& console, const CheckpointInfo& first, const CheckpointInfo& second,
               const Diff& diff) {
    console.print("A: " + first.location.path.string());
    console.print("B: " + second.location.path.string());
    for (const TensorDiff& tensor : diff.tensors) {
        if (tensor.status == TensorDiff::Status::Same) continue;
        console.print(fmt::format("  {}: {}", tensor.name, tensor.describe()));
    }
    console.print(diff.summary());
    for (const Finding& finding : diff.damage) console.printDiagnostic(finding);
}

void printPreview(Console& console, const ExportPreview& preview, const ExportOptions& options) {
    console.print("Would write " + describeOutput(preview.contents));
    auto name = preview.names.begin();
    for (int file = 0; file < std::ssize(preview.contents.files); ++file) {
        printFile(console, preview.contents.files[file]);
        while (name != preview.names.end() && name->file == file) {
            const ExportPreview::Name& owner = *name;
            std::string tied = owner.name;
            for (++name; name != preview.names.end() && name->isAlias; ++name) tied += " = " + name->name;
            console.print(
                fmt::format("{:15}{}  {}  {}", "", tied, formatShape(owner.shape), nameOf(owner.dtype)));
        }
    }
    for (const Finding& caveat : preview.contents.caveats) console.printDiagnostic(caveat);
    if (preview.replaced.empty()) return;
    console.print(fmt::format("{} replace {}.", options.overwrite ? "Would" : "Needs --overwrite to",
                              listNames(preview.replaced)));
}

void printReport(Console& console, const ExportReport& report, const ExportOptions& options) {
    const ExportContents& contents = report.contents;
    const ExportResult& result = report.result;
    if (const auto& task = options.task) {
        console.print(fmt::format("Task {} of {} wrote {}.", task->index + 1, task->count,
                                  plural(result.shardsWritten, "shard")));
    }
    if (result.shardsKept > 0) {
        console.print(fmt::format("Resumed: skipped {} that an earlier run finished.",
                                  plural(result.shardsKept, "shard")));
    }
    if (result.bytesKept > 0)
        console.print(fmt::format("Resumed: {} had arrived before.", formatBytes(result.bytesKept)));
    if (result.outcome == ExportResult::Outcome::LeftToOtherTasks) {
        return console.print("The task that finishes the last shard publishes the export.");
    }
    if (result.outcome == ExportResult::Outcome::AlreadyPublished) {
        return console.print(fmt::format("The export in {} is complete{}.", contents.folder.string(),
                                         options.isOneOfSteps ? " already, and was skipped" : ""));
    }

    console.print(fmt::format("Wrote {} in {}{}", describeOutput(contents), formatDuration(result.seconds),
                              areVerified(result.proofs) ? ", verified" : ""));
    console.print(describeProofs(result.proofs));
    if (!options.isUniversal()) printSomeFiles(console, contents.files);
    if (!result.replaced.empty()) console.print(fmt::format("Replaced {}.", listNames(result.replaced)));
    printHowToLoad(console, contents);
}

}  // namespace lens::cli
