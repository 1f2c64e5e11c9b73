#pragma once

#include "core/export/package.h"

namespace lens {

/// What `from_pretrained` loads: the weights, config.json, and the tokenizer's and processor's files.
class ModelFolder final : public Package {
public:
    bool attracts(const std::string& name) const override;
    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& items) const override;
};

}  // namespace lens
