#pragma once

#include "core/transform/target_model.h"
#include "core/values/checkpoint_info.h"
#include "core/values/export_options.h"

namespace lens {

/// The models that a checkpoint holds inside wrappers or beside its weights.
std::vector<ModelInfo> modelsIn(const Checkpoint& checkpoint);

/// A checkpoint with only the dict of tensors that `ExportOptions::model` leads into, if it leads into one.
struct ChosenDict {
    CheckpointPtr checkpoint;
    std::string submodule;  // what is left to choose in it
};

ChosenDict chooseDict(const CheckpointPtr& checkpoint, const ExportOptions& options);

/// Only that submodule's tensors, under the names that it gives them.
Transform takeSubmodule(const std::string& module);

/// Takes the model out of its wrapper: the one in `module`, which may be empty. What else the wrapper trained
/// stays beside it, unless that is another model. Throws if several would do.
Transform unwrapModel(const std::string& module, const TargetModel& model, LoraMode lora);

}  // namespace lens
