#pragma once

#include <optional>

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/transform/lora_config.h"
#include "core/transform/target_model.h"
#include "core/values/export_options.h"

namespace lens {

struct LightningState;
struct UniversalState;

/// All that an export is made from.
struct ExportInputs {
    CheckpointPtr checkpoint;                         // with the chosen dict of tensors as its own
    std::string submodule;                            // that was chosen in it
    CheckpointPtr base;                               // if its weights may go into the export
    fs::path baseFolder;                              // of any export that was given one
    std::optional<LoraConfig> adapterConfig;          // of any LoRA export
    TargetModel model;                                // of any export that makes one
    std::shared_ptr<const LightningState> lightning;  // of an export in that format
    std::shared_ptr<const UniversalState> universal;  // the same
    bool mayHaveNewTokens = false;
    std::string identity;               // of the checkpoint's weights
    std::vector<ExportInputs> earlier;  // the steps that it is averaged with, which share its base
    Findings findings;                  // of gathering these

    /// The run, and any other that may supply weights: the base, a file beside the adapter, and earlier
    /// steps.
    std::vector<const Checkpoint*> checkpoints() const;
    std::vector<InputFilePtr> files() const;
    void verifyUnchanged() const;
};

/// Opens what the options call for besides the checkpoint. Throws if it is absent or unfit.
ExportInputs gatherInputs(const CheckpointPtr& checkpoint, const ExportOptions& options, Job& job);

}  // namespace lens
