#pragma once

#include "core/base/shape.h"
#include "core/formats/json.h"
#include "core/formats/model_config.h"

namespace lens {

/// The sizes that a config gives some of its model's tensors, by which a piece can be told from the whole.
class StatedSizes {
public:
    /// The config must outlive it.
    explicit StatedSizes(const Json& config) : config_(config), sizes_(sizesInConfig(config)) {}

    /// "sets vocab_size to 37, but NAME has only 26 × 16"; empty unless the tensor is too small.
    std::string shortfallOf(const std::string& name, const Shape& shape) const;
    /// The dimensions that are just as long as it says.
    std::vector<size_t> confirmedAxesOf(const std::string& name, const Shape& shape) const;

private:
    struct Length {
        size_t axis = 0;
        std::string_view key;
        std::vector<int64_t> allowed;  // one for each inner model
    };

    std::vector<Length> lengthsOf(const std::string& name, const Shape& shape) const;

    const Json& config_;
    ModelSizes sizes_;
};

/// Null if there is none that can be read. Opening a checkpoint warns of that.
Json configOrNull(const fs::path& file);

}  // namespace lens
