#include <cerrno>
#include <csignal>

#include "app/cli/commands.h"
#include "app/cli/python/helper.h"
#include "app/cli/remote.h"
#include "app/process/interrupts.h"
#include "app/process/remote_access.h"
#include "app/process/setup.h"
#include "core/base/error.h"

namespace {

using namespace lens;

cli::ExitStatus runServe(const cli::Arguments& arguments, Host host, cli::Console& console,
                         const std::stop_token& stop) {
    if (arguments.identify) {
        console.print(identifyProgram());
        return console.finish() ? cli::kDone : cli::kFailed;
    }
    if (arguments.isForPython) {
        // A terminal or a scheduler sends these to Python too, which decides. If it ends, so do we.
        for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
            std::signal(signal, [](int /*signal*/) {});
        cli::python::serve(usualRemoteAccess(), console);
        return cli::kDone;
    }
    std::signal(SIGHUP, SIG_IGN);  // an export must outlive the connection
    if (arguments.keepMeasures) host.cacheFolder = cacheFolder();
    serve({std::move(host), homeFolder(), cacheFolder() / "exports"}, stop);
    return stop.stop_requested() ? cli::kInterrupted : cli::kDone;
}

}  // namespace

int main(int argc, char** argv) {
    cli::Console console;
    try {
        std::stop_source stop;
        const Interrupts interrupts([&stop] { stop.request_stop(); });
        Host host = setUpProcess();
        const auto arguments = cli::parseArguments(argc, argv);
        if (!arguments) return cli::kDone;
        if (arguments->command == cli::Arguments::Command::Serve)
            return runServe(*arguments, std::move(host), console, stop.get_token());

        const ServicePtr service =
            makeRouter(std::move(host), accessFor(*arguments, usualRemoteAccess(), console));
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
