#pragma once

#include "core/formats/torch_archive.h"

namespace lens {

struct FoundTensors {
    struct Unsupported {
        std::string name;
        std::string reason;
    };

    std::vector<NamedTensor> tensors;
    std::vector<Unsupported> unsupported;
    std::vector<std::string> otherValues;  // top-level keys that hold no tensor
};

/// Every tensor below `root`, in order, under its dotted path through dicts, lists and tuples.
/// A root that is itself a tensor is named "tensor".
FoundTensors findTensors(const TorchArchive& archive, pickle::Value root);

}  // namespace lens
