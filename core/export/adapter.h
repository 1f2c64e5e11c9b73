#pragma once

#include "core/export/package.h"

namespace lens {

/// What PEFT has no place for, under the name that LLaVA gave it.
constexpr std::string_view kNonLoraFile = "non_lora_trainables.bin";

/// Whether an adapter_config.json lies beside the checkpoint, or in the folder of its named adapter.
bool hasAdapterConfig(const Checkpoint& checkpoint);

/// The config of the adapter among these tensors of the run. Throws if there is no adapter, or nothing says
/// how it was trained.
LoraConfig findAdapterConfig(const ExportInputs& inputs, const ExportOptions& options, const StateDict& live);

/// For a model folder without a LoRA mode. Throws if a loader would pass over the names of an adapter's
/// layers, and recommends only a mode that takes this kind.
void refuseAdapterNames(const ExportInputs& inputs, const ExportOptions& options, const StateDict& live);

/// What PEFT saves, or what a diffusers pipeline does.
std::shared_ptr<const Package> adapterPackageFor(bool isForDiffusers);

}  // namespace lens
