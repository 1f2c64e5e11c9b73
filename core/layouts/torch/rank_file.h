#pragma once

#include "core/layouts/torch/local_tensor.h"

namespace lens::torch {

/// One rank's `torch.save` of its state dict.
struct RankFile {
    struct Item {
        std::vector<std::string> path;
        std::optional<LocalTensor> tensor;
        std::string obstacle;  // why it is a tensor that cannot be read
    };

    /// Throws for a file that is damaged.
    static RankFile read(const InputFilePtr& file);

    std::vector<Item> items;
    std::string savedName;
};

}  // namespace lens::torch
