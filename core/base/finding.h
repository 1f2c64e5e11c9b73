#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/base/codes.h"

namespace lens {

namespace fs = std::filesystem;

/// A problem, or something else worth telling, as data. Code decides by the fields, never by the message.
struct Finding {
    /// With the severity, the block and the remedy that the table gives this code.
    Finding(Code kind, std::string text, fs::path inFile = {}, std::vector<std::string> onTensors = {});

    /// For a fault that does no harm this time, such as a lost file that held no weights.
    Finding asWarning() const;
    Finding asNote() const;
    Finding withRemedy(Remedy remedy) const;
    bool offers(Remedy remedy) const;
    /// Adds each line of a text to the details. A name in it could forge a line, so it must be quoted.
    Finding withLines(std::string_view text) const;

    /// A line each for the message, its details, and the remedies that the front end has words for.
    std::string describe(const std::function<std::string(Remedy)>& wordsFor) const;

    bool operator==(const Finding&) const = default;

    Code code;
    Severity severity;
    bool blocksExport;    // whichever tensors are chosen, since their list itself may be incomplete
    std::string message;  // which file or tensor, what was expected and found, and what to do about the files
    fs::path file;
    std::vector<std::string> tensors;
    std::vector<Remedy> remedies;
    std::vector<std::string> details;  // further lines, as a line break in the message can only be a name's
};

using Findings = std::vector<Finding>;

int64_t countOf(const Findings& findings, Severity severity);
bool holds(const Findings& findings, Code code);
/// The first finding that says this file cannot be used or trusted; null if there is none.
const Finding* damageOfFile(const Findings& findings, const fs::path& file);
void append(Findings& findings, const Findings& more);
void sortWorstFirst(Findings& findings);

/// "no problems", "1 error, 2 warnings".
std::string summarize(const Findings& findings);

/// Throws the finding, with a line on its tensors.
[[noreturn]] void refuseFor(Finding finding);
/// Throws the first finding that blocks an export, other than those that `allowDamage` waives.
void refuseIncomplete(const Findings& findings, bool allowDamage = false);

}  // namespace lens
