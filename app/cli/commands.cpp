#include "app/cli/commands.h"

#include <fmt/format.h>

#include "app/cli/json_reports.h"
#include "app/cli/text_reports.h"
#include "core/analysis/check.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "core/model/summary.h"

namespace lens::cli {
namespace {

ExitStatus runInspect(const Arguments& arguments, const Checkpoint& checkpoint, Console& console) {
    if (arguments.json) {
        console.printJson(inspectionAsJson(checkpoint));
    } else {
        printInspection(console, checkpoint);
    }
    return kDone;
}

ExitStatus runCheck(const Arguments& arguments, const Checkpoint& checkpoint, Console& console, Job& job) {
    const Findings findings = check(checkpoint, job);
    if (arguments.json) {
        console.printJson(checkAsJson(checkpoint, findings));
    } else {
        printSummary(console, checkpoint);
        for (const Finding& finding : findings)
            console.print(Console::describe(finding, finding.severity == Severity::Error ? 50 : 5));
        console.print(fmt::format("Checked {} in {}: {}.",
                                  plural(static_cast<int64_t>(checkpoint.tensors.size()), "tensor"),
                                  plural(std::ssize(checkpoint.files), "file"), summarize(findings)));
    }
    return countOf(findings, Severity::Error) > 0 ? kFailed : kDone;
}

ExitStatus runDiff(const Arguments& arguments, const Checkpoint& first, Console& console, Job& job) {
    const CheckpointPtr second = openCheckpoint(arguments.otherPath, arguments.otherOpen, job);
    const Diff result = diff(first, *second, job);
    if (arguments.json) {
        console.printJson(diffAsJson(result));
    } else {
        console.print(
            fmt::format("A: {}\nB: {}", first.location.path.string(), second->location.path.string()));
        for (const TensorDiff& tensor : result.tensors) {
            if (tensor.status != TensorDiff::Status::Same)
                console.print(fmt::format("  {}: {}", tensor.name, tensor.describe()));
        }
        console.print(result.summary());
        for (const Finding& finding : result.damage) console.printDiagnostic(finding);
    }
    return result.differing() > 0 || !result.damage.empty() ? kFailed : kDone;
}

ExitStatus runExportCommand(const Arguments& arguments, const CheckpointPtr& checkpoint, Console& console,
                            Job& job) {
    const bool speaksForAll = !arguments.options.task || arguments.options.task->index == 0;
    for (const Finding& finding : checkpoint->findings) {
        if (speaksForAll && finding.severity != Severity::Error) console.printDiagnostic(finding);
    }
    const ExportPlan plan = planExport(checkpoint, arguments.options, job);
    for (const Finding& finding : checkpoint->findings) {  // damage that this export can do without
        if (speaksForAll && finding.severity == Severity::Error)
            console.printDiagnostic("warning: " + finding.message);
    }
    for (const Finding& finding : plan.findings) {
        if (speaksForAll) console.printDiagnostic(finding);
    }
    if (arguments.dryRun) {
        printPlan(console, plan);
        const std::vector<std::string> replaced = namesToReplace(plan);
        if (!replaced.empty())
            console.print(fmt::format("{} replace {}.",
                                      plan.options.overwrite ? "Would" : "Needs --overwrite to",
                                      listNames(replaced)));
        requireFreeSpace(plan.folder, plan.totalBytes());
        return kDone;
    }
    const ExportResult result = runExport(plan, job);
    for (const Finding& finding : result.findings) console.printDiagnostic(finding);
    printResult(console, plan, result);
    return kDone;
}

}  // namespace

ExitStatus runCommand(const Arguments& arguments, Console& console, Job& job) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path, arguments.open, job);
    if (arguments.debug) printRanks(console, *checkpoint);
    switch (arguments.command) {
        case Arguments::Command::Inspect: return runInspect(arguments, *checkpoint, console);
        case Arguments::Command::Check: return runCheck(arguments, *checkpoint, console, job);
        case Arguments::Command::Diff: return runDiff(arguments, *checkpoint, console, job);
        case Arguments::Command::Export: return runExportCommand(arguments, checkpoint, console, job);
    }
    return kFailed;
}

}  // namespace lens::cli
