// What goes into a universal checkpoint. formats/universal_layout.h shows where it goes.

#pragma once

#include "core/export/inputs.h"
#include "core/export/universal/model_file.h"
#include "core/transform/state_dict.h"

namespace lens {

/// All that resuming needs, but for the tensors.
struct UniversalState {
    std::string tag;
    /// The settings of the optimizer's groups, in the order of the training script. Some may train nothing.
    std::vector<Json> settings;
    std::vector<int> placesOfGroups;  // among those, of each of the checkpoint's
    AdamRecord adam;
    ModelFileCopy modelFile;

    /// Adam's, on which all parameters agree.
    double step() const { return *adam.steps.begin(); }
    /// Whether the loss scaler is there to be carried over.
    bool hasScaler() const { return adam.wrapper["loss_scaler"].kind() == pickle::Kind::Object; }
};

/// Throws, with the reason, if a universal checkpoint would not continue the run.
std::shared_ptr<const UniversalState> readUniversalState(const Checkpoint& checkpoint);

/// Whether DeepSpeed looks for a folder of that tensor.
inline bool hasUniversalFolder(const Tensor& tensor) {
    return tensor.group >= 0 && !tensor.isAlias();
}

/// An item for each of the `kOptimizerStates`, in turn, of each parameter that has a folder. Then, as they
/// were saved: the untrained tensors, and the storages of the model file.
Draft draftUniversal(const ExportInputs& inputs, const ExportOptions& options);

}  // namespace lens
