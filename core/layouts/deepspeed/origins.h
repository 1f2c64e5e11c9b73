// What a rank file records of where it comes from.

#pragma once

#include <optional>
#include <string>

#include "core/formats/torch_archive.h"
#include "core/layouts/witnesses.h"

namespace lens::deepspeed {

/// torch.save records the file's name inside the zip, which gives swapped and renamed files away. Nothing if
/// the name fits, or was not recorded. People rename the model ranks of a sequence-parallel run to load it,
/// so with only one model rank that number is not compared.
std::optional<Finding> renameOf(const fs::path& file, const std::string& savedName, bool hasOneModelRank);

/// The release and the settings, and of a model file also the step and the ranks.
Claims claimsOnRun(const TorchArchive& archive);

/// `wrapper` is the state dict of DeepSpeed's optimizer, and `base` that of torch's within it.
Claims claimsOnOptimizer(const TorchArchive& archive, pickle::Value wrapper, pickle::Value base);

Claim claimOfStep(int64_t step);
Claim claimOfOptimizerStep(double step);

/// The N of a tag folder that has DeepSpeed's default name, global_stepN.
std::optional<int64_t> stepOfTag(const fs::path& tagFolder);

}  // namespace lens::deepspeed
