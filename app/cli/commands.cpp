#include "app/cli/commands.h"

#include <algorithm>

#include "app/cli/exporting.h"
#include "app/cli/history_report.h"
#include "app/cli/json_reports.h"
#include "app/cli/remedies.h"
#include "app/cli/text_reports.h"

namespace lens::cli {
namespace {

ExitStatus runInspect(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                      Job& job) {
    const std::vector<TensorInfo> tensors = checkpoint.service().listTensors(checkpoint.id(), job);
    if (arguments.json) {
        console.printJson(textOf(inspectionAsJson(checkpoint.info(), tensors, messageWithFlags)));
    } else {
        printInspection(console, checkpoint.info(), tensors);
    }
    return kDone;
}

ExitStatus runCheck(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                    Job& job) {
    const Findings findings = checkpoint.service().check(checkpoint.id(), job);
    if (arguments.json) {
        console.printJson(textOf(checkAsJson(checkpoint.info(), findings, messageWithFlags)));
    } else {
        printCheck(console, checkpoint.info(), findings);
    }
    return countOf(findings, Severity::Error) > 0 ? kFailed : kDone;
}

ExitStatus runStats(const Arguments& arguments, const OpenCheckpoint& checkpoint, Console& console,
                    Job& job) {
    const std::vector<TensorInfo> tensors = checkpoint.service().listTensors(checkpoint.id(), job);
    const Overview overview = statsOf(checkpoint, job);
    if (arguments.json) {
        console.printJson(textOf(statsAsJson(checkpoint.info(), tensors, overview, messageWithFlags)));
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
    const Diff diff = first.service().diff(first.id(), second->id(), {}, job);
    if (arguments.json) {
        console.printJson(textOf(diffAsJson(diff, messageWithFlags)));
    } else {
        printDiff(console, first.info(), second->info(), diff);
    }
    return diff.differing() > 0 || !diff.damage.empty() ? kFailed : kDone;
}

ExitStatus runHistory(const Arguments& arguments, Service& service, Console& console, Job& job) {
    const History history = historyFor(arguments, service, job);
    if (arguments.json) {
        console.printJson(textOf(historyAsJson(history, messageWithFlags)));
    } else {
        printHistory(console, history);
    }
    return kDone;
}

}  // namespace

Overview statsOf(const OpenCheckpoint& checkpoint, Job& job) {
    Overview overview = checkpoint.service().overview(checkpoint.id(), Overview::Effort::Exact, job);
    append(overview.findings, checkpoint.info().findings);
    sortWorstFirst(overview.findings);
    return overview;
}

History historyFor(const Arguments& arguments, Service& service, Job& job) {
    Run run = service.listRun(service.locateRun(arguments.path, arguments.open, job), job);
    run.exports = service.findExports(run, arguments.exportFolders, job);
    return service.history(History::of(std::move(run), {}), Overview::Effort::Exact, job, {});
}

ExitStatus runCommand(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job) {
    const auto open = [&] {
        OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, arguments.path, arguments.open, job);
        if (arguments.debug) printRanks(console, checkpoint->info());
        return checkpoint;
    };
    switch (arguments.command) {
        case Arguments::Command::Inspect: return runInspect(arguments, *open(), console, job);
        case Arguments::Command::Check: return runCheck(arguments, *open(), console, job);
        case Arguments::Command::Stats: return runStats(arguments, *open(), console, job);
        case Arguments::Command::Diff: return runDiff(arguments, *open(), console, job);
        case Arguments::Command::History: return runHistory(arguments, *service, console, job);
        case Arguments::Command::Export: return runExport(arguments, service, console, job);
        case Arguments::Command::Serve: break;  // which asks no service
    }
    return kFailed;
}

}  // namespace lens::cli
