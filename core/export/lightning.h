#pragma once

#include "core/export/package.h"

namespace lens {

/// What goes from a Lightning checkpoint into an export beside the weights. Throws for any other checkpoint.
std::shared_ptr<const LightningState> readLightningState(const Checkpoint& checkpoint);

/// Names the weights as the LightningModule does, and adds the tensors that the state holds.
Transform carryLightningState(const std::shared_ptr<const LightningState>& state);

/// One file that `load_from_checkpoint` opens.
std::shared_ptr<const Package> lightningPackage(std::string fileName);

}  // namespace lens
