#include "app/cli/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "app/cli/remedies.h"
#include "core/base/text.h"

namespace lens::cli {
namespace {

/// A failure shows in `ferror`; a closed pipe must not abort an export.
void put(std::FILE* stream, std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stream);
}

std::string linesOf(const Finding& finding, size_t mostTensors) {
    std::string text = fmt::format("{}: {}\n", nameOf(finding.severity), messageWithFlags(finding));
    if (finding.tensors.empty()) return text;
    return text + fmt::format("  {}: {}\n", plural(std::ssize(finding.tensors), "tensor"),
                              printable(listNames(finding.tensors, mostTensors)));
}

}  // namespace

Console::Console() : isTerminal_(isatty(STDERR_FILENO) != 0) {}

void Console::print(std::string_view line) {
    printJson(printable(line) + '\n');
}

void Console::print(const Finding& finding, size_t mostTensors) {
    printJson(linesOf(finding, mostTensors));
}

void Console::printJson(std::string_view text) {
    clearBar();
    put(stdout, text);
}

void Console::printDiagnostic(std::string_view line) {
    putDiagnostic(printable(line) + '\n');
}

void Console::printDiagnostic(const Finding& finding) {
    putDiagnostic(linesOf(finding, 5));
}

void Console::printFailure(const Finding& finding) {
    putDiagnostic(fmt::format("error: {}\n", messageWithFlags(finding)));
}

void Console::show(const Progress& progress) {
    if (progress.totalBytes == 0) return;
    if (isTerminal_) {
        constexpr size_t kWidth = 20;
        const auto filled = static_cast<size_t>(progress.fraction() * kWidth);
        // Wrapping is off meanwhile, or a narrow terminal would scroll with every update.
        put(stderr, fmt::format("\r\x1b[?7l{} [{:-<{}}] {}\x1b[K\x1b[?7h", progress.activity,
                                std::string(filled, '#'), kWidth, progress.describe()));
        barIsShown_ = true;
    } else if (const auto now = std::chrono::steady_clock::now();
               now - lastLine_ >= std::chrono::seconds(5)) {
        lastLine_ = now;
        put(stderr, fmt::format("{}: {}\n", progress.activity, progress.describe()));
    }
}

bool Console::finish() {
    clearBar();
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
}

void Console::putDiagnostic(std::string_view text) {
    clearBar();
    std::fflush(stdout);
    put(stderr, text);
}

void Console::clearBar() {
    if (barIsShown_) put(stderr, "\r\x1b[K");
    barIsShown_ = false;
}

}  // namespace lens::cli
