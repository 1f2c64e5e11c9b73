#pragma once

#include <string>
#include <vector>

#include "core/base/finding.h"

namespace lens::testing {

/// Takes the bytes as a frame, or else as the answer to each of several questions, and uses what passes the
/// checks as a front end would. Throws Error if nothing does.
void readAnswer(std::string_view bytes);

/// Sound ones, about the real checkpoints in that folder.
std::vector<std::string> sampleAnswers(const fs::path& testData);

}  // namespace lens::testing
