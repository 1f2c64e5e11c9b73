#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <utility>

#include "core/base/finding.h"

namespace lens {

/// A job cannot be done: a finding that is thrown.
class Error : public std::exception {
public:
    explicit Error(Finding finding) : finding_(std::move(finding)) { finding_.severity = Severity::Error; }

    template <class... Values>
    Error(Code code, fmt::format_string<Values...> pattern, Values&&... values)
        : Error(Finding(code, fmt::format(pattern, std::forward<Values>(values)...))) {}

    /// These chain onto a throw: `throw Error(code, "…").inFile(path).withRemedy(remedy)`.
    Error inFile(fs::path file) const;
    Error onTensors(std::vector<std::string> names) const;
    Error withRemedy(Remedy remedy) const { return Error(finding_.withRemedy(remedy)); }
    Error withLines(std::string_view text) const { return Error(finding_.withLines(text)); }

    const Finding& finding() const { return finding_; }
    Code code() const { return finding_.code; }
    const char* what() const noexcept override { return finding_.message.c_str(); }

private:
    Finding finding_;
};

/// A bare clause, such as "a size overflows 64 bits", from a layer that does not know which file it serves. A
/// caller that knows catches it and completes the sentence.
class Malformed : public Error {
public:
    template <class... Values>
    explicit Malformed(fmt::format_string<Values...> pattern, Values&&... values)
        : Error(Code::DamagedFile, pattern, std::forward<Values>(values)...) {}
};

/// The user stopped the job. Not an Error, so that code which tolerates damage does not swallow it.
class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "Cancelled"; }
};

/// What any failure amounts to, one of the standard library's or of libtorch's too.
Finding findingOf(const std::exception& failure);

}  // namespace lens
