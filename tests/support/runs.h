#pragma once

#include "core/service/service.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// A copy of the real run with planted faults: steps 4, 8 and 12, of which the last has a blown-up tensor.
fs::path copyOfFaultyRun(const Scratch& scratch);

/// As a Trainer saves it: run/checkpoint-N/global_stepN, and `latest`.
std::vector<SyntheticRun::MasterShard> saveStep(const fs::path& run, int step, SyntheticRun saved);

/// About 12 MB as fp32, in two tensors.
fs::path saveLargeRun(const fs::path& tagFolder);

/// Dates every file below an hour back, so that no trainer seems to be at work.
void makeOld(const fs::path& folder);

Run listedRun(const fs::path& path, const OpenOptions& options = {});
/// With the exports that lie in the run or beside it.
History historyOf(const fs::path& path);

/// The steps' names, with a space between them.
std::string namesIn(const std::vector<RunStep>& steps);
/// As for findings, with the name of its step before each.
std::string textOf(const std::vector<RunFinding>& findings, const Run& run);

}  // namespace lens::testing
