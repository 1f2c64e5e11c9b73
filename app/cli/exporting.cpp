#include "app/cli/exporting.h"

#include <fmt/format.h>

#include "app/cli/text_reports.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/service/formats.h"
#include "core/service/open_checkpoint.h"

namespace lens::cli {
namespace {

void exportOne(const Arguments& arguments, const ServicePtr& service, const SaveAddress& save,
               const ExportOptions& options, Console& console, Job& job) {
    const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, save.path, save.options, job);
    if (arguments.debug) printRanks(console, checkpoint->info());
    bool mustStillTell = !options.task || options.task->index == 0;  // the first task speaks for all
    const auto tell = [&](const Findings& findings) {
        if (!mustStillTell) return;
        for (const Finding& finding : findings) console.printDiagnostic(finding);
        mustStillTell = false;
    };

    try {
        if (arguments.dryRun) {
            const ExportPreview preview = service->previewExport(checkpoint->id(), options, job);
            tell(preview.findings);
            printPreview(console, preview, options);
            if (preview.obstacle) throw Error(*preview.obstacle);
        } else {
            const ExportReport report = service->runExport(checkpoint->id(), options, job, tell);
            for (const Finding& finding : report.result.findings) console.printDiagnostic(finding);
            printReport(console, report, options);
        }
    } catch (const Error&) {
        // What opening noticed, such as files that it ignored, may be why the export was refused.
        Findings hints = checkpoint->info().findings;
        std::erase_if(hints, [](const Finding& finding) { return finding.severity == Severity::Error; });
        tell(hints);
        throw;
    }
}

ExitStatus exportEach(const Arguments& arguments, const ServicePtr& service,
                      const std::vector<RunStep>& steps, Console& console, Job& job) {
    std::vector<std::string> failed;
    for (size_t i = 0; i < steps.size(); ++i) {
        const RunStep& step = steps[i];
        console.print(fmt::format("{} ({} of {})", step.name, i + 1, steps.size()));
        try {
            job.startAnew();
            exportOne(arguments, service, step.save, optionsForStep(arguments.options, step), console, job);
        } catch (const Cancelled&) {
            if (i > 0)
                console.printDiagnostic(fmt::format("The steps before {} stay as reported.", step.name));
            throw;
        } catch (const std::exception& error) {
            const Finding failure = findingOf(error);
            if (concernsEveryStep(failure.code)) throw;
            console.printFailure(failure);
            failed.push_back(step.name);
        }
        console.print("");
    }
    const char* done = arguments.options.task ? "have this task's share" : "exported";
    console.print(fmt::format("{} of {} {}.", steps.size() - failed.size(), plural(std::ssize(steps), "step"),
                              arguments.dryRun ? "would be exported" : done));
    if (failed.empty()) return kDone;
    console.printDiagnostic(fmt::format("error: {} failed.", listNames(failed, failed.size())));
    return kFailed;
}

}  // namespace

std::vector<RunStep> chosenSteps(const Arguments& arguments, Service& service,
                                 const std::function<void(const Finding&)>& tell, Job& job) {
    if (!arguments.average) requireFolderForSteps(arguments.options.destination);
    const RunLocation location = service.locateRun(arguments.path, arguments.open, job);
    if (!arguments.open.tag.empty() && location.inner.empty())
        throw Error(Code::BadUsage, "--tag and --steps both choose steps here. Give one of them.");
    const Run run = service.listRun(location, job);
    for (const auto& [finding, step] : run.findings) {
        if (finding.code != Code::LogGap) tell(finding);
    }
    return arguments.steps->stepsOf(run, arguments.average);
}

ExitStatus runExport(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job) {
    if (!arguments.steps) {
        exportOne(arguments, service, {arguments.path, arguments.open}, arguments.options, console, job);
        return kDone;
    }
    const auto tell = [&console](const Finding& finding) { console.printDiagnostic(finding); };
    const std::vector<RunStep> steps = chosenSteps(arguments, *service, tell, job);
    if (!arguments.average) return exportEach(arguments, service, steps, console, job);

    console.print(fmt::format("The mean of {}", namesOfSteps(steps)));
    exportOne(arguments, service, steps.back().save, optionsForMean(arguments.options, steps), console, job);
    return kDone;
}

}  // namespace lens::cli
