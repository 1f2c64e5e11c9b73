#include <cerrno>

#include "app/cli/commands.h"
#include "app/process/interrupts.h"
#include "app/process/setup.h"
#include "core/base/error.h"

int main(int argc, char** argv) {
    using namespace lens;
    cli::Console console;
    try {
        std::stop_source stop;
        const Interrupts interrupts([&stop] { stop.request_stop(); });
        const ServicePtr service = makeLocalService(setUpProcess());
        const auto arguments = cli::parseArguments(argc, argv);
        if (!arguments) return cli::kDone;

        Job job(
            stop.get_token(), [&console](const Progress& progress) { console.show(progress); },
            arguments->threads);
        const cli::ExitStatus status = cli::runCommand(*arguments, service, console, job);
        if (!console.finish() && errno != EPIPE)
            throw Error(Code::System, "Cannot write to standard output.");
        return status;
    } catch (const Cancelled&) {
        console.printDiagnostic("Interrupted. Nothing was replaced.");
        return cli::kInterrupted;
    } catch (const std::exception& error) {
        const Finding failure = findingOf(error);
        console.printFailure(failure);
        return failure.code == Code::BadUsage ? cli::kBadUsage : cli::kFailed;
    }
}
