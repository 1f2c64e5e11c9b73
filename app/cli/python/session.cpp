#include "app/cli/python/session.h"

#include <algorithm>

#include "app/cli/commands.h"
#include "app/cli/exporting.h"
#include "app/cli/python/reports.h"
#include "app/cli/remote.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace lens::cli::python {
namespace {

Arguments argumentsIn(const std::vector<std::string>& words) {
    std::vector<const char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](const std::string& word) { return word.c_str(); });
    return parseArguments(static_cast<int>(pointers.size()), pointers.data()).value();
}

void tellFindings(Conversation& conversation, const Findings& findings) {
    for (const Finding& finding : findings)
        conversation.say("finding", findingAsJson(finding, messageWithKeywords));
}

TensorKey keyIn(const Json& part) {
    TensorKey key{.name = part.at("name")};
    const std::string wanted = part.at("state");
    const auto* state = std::ranges::find(kStates, wanted, [](State one) { return nameOf(one); });
    if (state == kStates.end()) throw Error(Code::BadUsage, "'{}' is not a state of a tensor.", wanted);
    key.state = *state;
    for (const Json& pick : part.at("picks")) key.picks.push_back({pick.at(0), pick.at(1), pick.at(2)});
    return key;
}

Json read(const OpenCheckpoint& checkpoint, const Json& question, Conversation& conversation, Job& job) {
    std::vector<ValuesRequest> requests;
    for (const Json& part : question.at("parts")) {
        const std::string dtype = part.at("dtype");
        requests.push_back({keyIn(part), findDType(&DTypeInfo::torchName, dtype).value(), part.at("bytes")});
    }
    using enum ReadOptions::Purpose;
    const ReadOptions options{question.at("whole") ? WholeModel : PartOfModel, question.at("verify"),
                              question.at("allow_damage")};
    const auto sink = std::bind_front(&Conversation::sendValues, &conversation);
    tellFindings(conversation,
                 checkpoint.service().readValues(checkpoint.id(), requests, options, sink, job));
    return nullptr;
}

Json measure(const OpenCheckpoint& checkpoint, const Json& part, Job& job) {
    const TensorRef tensor{checkpoint.id(), keyIn(part)};
    const Statistics statistics =
        checkpoint.service().measure(tensor, /*mayBeSampled=*/false, job).statistics;
    return measuresAsJson(tensor.key.name, {.basis = TensorMeasures::Basis::Whole, .statistics = statistics});
}

Json compare(const OpenCheckpoint& first, const OpenCheckpoint& second, Job& job) {
    return diffAsJson(first.service().diff(first.id(), second.id(), {}, job), messageWithKeywords);
}

Json exportOne(const OpenCheckpoint& checkpoint, const ExportOptions& options, bool isDryRun,
               Conversation& conversation, Job& job) {
    Findings all;
    const auto tell = [&](const Findings& findings) {
        tellFindings(conversation, findings);
        append(all, findings);
    };
    if (isDryRun) {
        const ExportPreview preview = checkpoint.service().previewExport(checkpoint.id(), options, job);
        tell(preview.findings);
        if (preview.obstacle) throw Error(*preview.obstacle);
        return previewAsJson(preview);
    }
    const ExportReport report = checkpoint.service().runExport(checkpoint.id(), options, job, tell);
    tell(report.result.findings);
    tellFindings(conversation, report.contents.caveats);
    return exportAsJson(report, all);
}

/// As on the command line, a step that fails does not keep the others from being exported.
Json exportEach(const Arguments& arguments, const ServicePtr& service, const std::vector<RunStep>& steps,
                Conversation& conversation, Job& job) {
    Json reports = Json::object();
    std::optional<Finding> firstFailure;
    std::vector<std::string> failed;
    for (const RunStep& step : steps) {
        try {
            job.startAnew();
            const OpenCheckpointPtr checkpoint =
                OpenCheckpoint::open(service, step.save.path, step.save.options, job);
            reports[step.name] = exportOne(*checkpoint, optionsForStep(arguments.options, step),
                                           arguments.dryRun, conversation, job);
        } catch (const Error& error) {
            if (concernsEveryStep(error.code())) throw;
            if (!firstFailure) firstFailure = error.finding();
            failed.push_back(step.name);
        }
    }
    if (!firstFailure) return {{"steps", std::move(reports)}};
    firstFailure->details.push_back(fmt::format("{} of {} failed: {}.", failed.size(),
                                                plural(std::ssize(steps), "step"),
                                                listNames(failed, failed.size())));
    throw Error(*firstFailure);
}

}  // namespace

Json Session::answer(const std::vector<std::string>& words, Conversation& conversation,
                     const std::stop_token& stop) {
    const auto tellProgress = [&conversation](const Progress& progress) {
        if (progress.isMeasurable()) conversation.say("progress", progressAsJson(progress));
    };
    if (words.at(0) == "command") {
        const Arguments arguments = argumentsIn(words);
        threads_ = arguments.threads;
        Job job(stop, tellProgress, threads_);
        return runCommand(arguments, conversation, job);
    }
    Job job(stop, tellProgress, threads_);
    const OpenCheckpointPtr checkpoint = openCheckpoint();
    if (words[0] == "read") return read(*checkpoint, Json::parse(words.at(1)), conversation, job);
    if (words[0] == "measure") return measure(*checkpoint, Json::parse(words.at(1)), job);
    const Arguments other = argumentsIn(words);
    return compare(*checkpoint,
                   *OpenCheckpoint::open(checkpoint->sharedService(), other.path, other.open, job), job);
}

Json Session::runCommand(const Arguments& arguments, Conversation& conversation, Job& job) {
    using enum Arguments::Command;
    const ServicePtr service = serviceFor(arguments);
    if (arguments.command == History)
        return historyAsJson(historyFor(arguments, *service, job), messageWithKeywords);
    if (arguments.command == Export) return runExport(arguments, conversation, job);

    const OpenCheckpointPtr checkpoint = checkpointFor(arguments, job);
    const CheckpointInfo& info = checkpoint->info();
    if (arguments.command == Check)
        return checkAsJson(info, service->check(info.id, job), messageWithKeywords);
    if (arguments.command == Diff)
        return compare(*checkpoint, *checkpoint->openBeside(arguments.otherPath, job), job);
    const std::vector<TensorInfo> tensors = service->listTensors(info.id, job);
    if (arguments.command == Stats)
        return statsAsJson(info, tensors, statsOf(*checkpoint, job), messageWithKeywords);
    return openingAsJson(info, tensors);
}

Json Session::runExport(const Arguments& arguments, Conversation& conversation, Job& job) {
    if (!arguments.steps)
        return exportOne(*checkpointFor(arguments, job), arguments.options, arguments.dryRun, conversation,
                         job);
    const ServicePtr service = serviceFor(arguments);
    const auto tell = [&conversation](const Finding& finding) { tellFindings(conversation, {finding}); };
    const std::vector<RunStep> steps = chosenSteps(arguments, *service, tell, job);
    if (!arguments.average) return exportEach(arguments, service, steps, conversation, job);
    const SaveAddress& last = steps.back().save;
    return exportOne(*OpenCheckpoint::open(service, last.path, last.options, job),
                     optionsForMean(arguments.options, steps), arguments.dryRun, conversation, job);
}

ServicePtr Session::serviceFor(const Arguments& arguments) {
    const std::scoped_lock lock(mutex_);
    if (!service_) service_ = makeRouter(host_, accessFor(arguments, access_, console_));
    return service_;
}

OpenCheckpointPtr Session::checkpointFor(const Arguments& arguments, Job& job) {
    const ServicePtr service = serviceFor(arguments);
    const std::scoped_lock lock(mutex_);
    if (!checkpoint_) checkpoint_ = OpenCheckpoint::open(service, arguments.path, arguments.open, job);
    return checkpoint_;
}

OpenCheckpointPtr Session::openCheckpoint() {
    const std::scoped_lock lock(mutex_);
    if (!checkpoint_) throw Error(Code::BadUsage, "No checkpoint is open.");
    return checkpoint_;
}

}  // namespace lens::cli::python
