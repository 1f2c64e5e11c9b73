#pragma once

#include "core/export/package.h"

namespace lens {

/// One model of a diffusers pipeline, such as its `unet` folder: the weights, and config.json as it is.
class DiffusersFolder final : public Package {
public:
    std::string weightsName(const OutputFormat& format) const override;
    bool supersedes(const std::string& name, const OutputFormat& written) const override;
    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& items) const override;
};

/// Throws if the folder is a whole pipeline, where one of its models is needed. `role` is "base" or the like.
void refuseWholePipeline(const fs::path& folder, std::string_view role, Code code);

}  // namespace lens
