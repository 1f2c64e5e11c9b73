#pragma once

#include <optional>

#include "core/base/finding.h"

namespace lens::remote {

/// What is known of a login that never reached our script.
struct FailedLogin {
    std::string machine;
    std::string prefix;
    std::optional<int> status;         // nothing if ssh still runs
    std::vector<std::string> printed;  // on either stream

    /// With the cause, a way on, and the last that was printed.
    Finding finding() const;
};

/// A few, and shortened.
std::vector<std::string> lastLinesOf(std::vector<std::string> lines);
/// Adds those, quoted.
Finding withLastLines(Finding finding, const std::vector<std::string>& lines);

}  // namespace lens::remote
