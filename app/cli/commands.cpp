#include "app/cli/commands.h"

#include <algorithm>
#include "app/cli/json_reports.h"
#include "app/cli/text_reports.h"
#include "core/base/error.h"
#include "core/service/open_checkpoint.h"

namespace lens::cli {
namespace {

ExitStatus runInspect(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                      Job& job) {
    const std::vector<TensorInfo> tensors = checkpoint.service().listTensors(checkpoint.id(), job);
    if (arguments.json) {
        console.printJson(inspectionAsJson(checkpoint.info(), tensors));
    } else {
        printInspection(console, checkpoint.info(), tensors);
    }
    return kDone;
}

ExitStatus runCheck(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                    Job& job) {
    const Findings findings = checkpoint.service().check(checkpoint.id(), job);
    if (arguments.json) {
        console.printJson(checkAsJson(checkpoint.info(), findings));
    } else {
        printCheck(console, checkpoint.info(), findings);
    }
    return countOf(findings, Severity::Error) > 0 ? kFailed : kDone;
}

ExitStatus runStats(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                    Job& job) {
    const std::vector<TensorInfo> tensors = checkpoint.service().listTensors(checkpoint.id(), job);
    Overview overview = checkpoint.service().overview(checkpoint.id(), Overview::Effort::Exact, job);
    append(overview.findings, checkpoint.info().findings);
    sortWorstFirst(overview.findings);
    if (arguments.json) {
        console.printJson(statsAsJson(checkpoint.info(), tensors, overview));
    } else {
        printStats(console, checkpoint.info(), tensors, overview);
    }
    // NaN in the weights is a result. Only damage, which leaves the table short, is a failure.
    const bool isShort = countOf(checkpoint.info().findings, Severity::Error) > 0 ||
                         std::ranges::any_of(tensors, &TensorInfo::isLost);
    return isShort ? kFailed : kDone;
}

ExitStatus runDiff(const Arguments& arguments, const OpenCheckpoint& first, Console& console, Job& job) {
    const OpenCheckpointPtr second = first.openBeside(arguments.otherPath, job);
    const Diff diff = first.service().diff(first.id(), second->id(), job);
    if (arguments.json) {
        console.printJson(diffAsJson(diff));
    } else {
        printDiff(console, first.info(), second->info(), diff);
    }
    return diff.differing() > 0 || !diff.damage.empty() ? kFailed : kDone;
}

ExitStatus runExport(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                     Job& job) {
    const ExportOptions& options = arguments.options;
    bool mustStillTell = !options.task || options.task->index == 0;  // the first task speaks for all
    const auto tell = [&](const Findings& findings) {
        if (!mustStillTell) return;
        for (const Finding& finding : findings) console.printDiagnostic(finding);
        mustStillTell = false;
    };

    try {
        if (arguments.dryRun) {
            const ExportPreview preview = checkpoint.service().previewExport(checkpoint.id(), options, job);
            tell(preview.findings);
            printPreview(console, preview, options);
            if (preview.obstacle) throw Error(*preview.obstacle);
        } else {
            const ExportReport report = checkpoint.service().runExport(checkpoint.id(), options, job, tell);
            for (const Finding& finding : report.result.findings) console.printDiagnostic(finding);
            printReport(console, report, options);
        }
    } catch (const Error&) {
        // What opening noticed, such as files that it ignored, may be why the export was refused.
        Findings hints = checkpoint.info().findings;
        std::erase_if(hints, [](const Finding& finding) { return finding.severity == Severity::Error; });
        tell(hints);
        throw;
    }
    return kDone;
}

}  // namespace

ExitStatus runCommand(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job) {
    const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, arguments.path, arguments.open, job);
    if (arguments.debug) printRanks(console, checkpoint->info());
    switch (arguments.command) {
        case Arguments::Command::Inspect: return runInspect(arguments, *checkpoint, console, job);
        case Arguments::Command::Check: return runCheck(arguments, *checkpoint, console, job);
        case Arguments::Command::Stats: return runStats(arguments, *checkpoint, console, job);
        case Arguments::Command::Diff: return runDiff(arguments, *checkpoint, console, job);
        case Arguments::Command::Export: return runExport(arguments, *checkpoint, console, job);
    }
    return kFailed;
}

}  // namespace lens::cli
