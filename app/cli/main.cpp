#include <cerrno>

#include "app/cli/commands.h"
#include "core/base/error.h"
#include "core/base/interrupts.h"
#include "core/io/descriptor.h"

int main(int argc, char** argv) {
    using namespace lens;
    cli::Console console;
    try {
        std::stop_source stop;
        const Interrupts interrupts([&stop] { stop.request_stop(); });
        raiseDescriptorLimit();
        const auto arguments = cli::parseArguments(argc, argv);
        if (!arguments) return cli::kDone;

        Job job(
            stop.get_token(), [&console](const Progress& progress) { console.show(progress); },
            arguments->threads);
        const cli::ExitStatus status = cli::runCommand(*arguments, console, job);
        if (!console.finish() && errno != EPIPE) throw Error("Cannot write to standard output.");
        return status;
    } catch (const Cancelled&) {
        console.printDiagnostic("Interrupted. Nothing was replaced.");
        return cli::kInterrupted;
    } catch (const UsageError& error) {
        console.printDiagnostic(std::string("error: ") + error.what());
        return cli::kBadUsage;
    } catch (const std::exception& error) {
        console.printDiagnostic(std::string("error: ") + error.what());
        return cli::kFailed;
    }
}
