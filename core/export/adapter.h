#pragma once

#include "core/export/package.h"

namespace lens {

/// The config of the run's adapter. Throws if there is no adapter, or nothing says how it was trained.
LoraConfig findAdapterConfig(const ExportInputs& inputs, const ExportOptions& options);

/// What PEFT saves.
std::shared_ptr<const Package> adapterPackageFor(const ExportInputs& inputs);

}  // namespace lens
