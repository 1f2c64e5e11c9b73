#pragma once

#include <string>

#include "core/model/checkpoint.h"

namespace lens {

/// Resolves a run folder, checkpoint folder, tag folder, `latest`, rank file, or plain weights.
/// `tag` may be empty. A choice that the user might not expect becomes a finding.
Location locate(const fs::path& given, const std::string& tag, Findings& findings);

}  // namespace lens
