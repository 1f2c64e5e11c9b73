#pragma once

#include <string>

#include "core/base/finding.h"
#include "core/base/job.h"

namespace lens::cli {

/// Results go to standard output; progress, warnings and errors to standard error. Control characters from a
/// checkpoint never reach the terminal.
class Console {
public:
    Console();

    /// One line, whatever it holds.
    void print(std::string_view line);
    void print(const Finding& finding, size_t mostTensors = 5);
    void printJson(std::string_view text);
    void printDiagnostic(std::string_view line);
    void printDiagnostic(const Finding& finding);
    /// What ended the command.
    void printFailure(const Finding& finding);

    /// A bar on a terminal, and otherwise a line now and then.
    void show(const Progress& progress);

    /// False if standard output could not take everything.
    bool finish();

private:
    void putDiagnostic(std::string_view text);
    void clearBar();

    bool isTerminal_;
    bool barIsShown_ = false;
    std::chrono::steady_clock::time_point lastLine_ = std::chrono::steady_clock::now();
};

}  // namespace lens::cli
