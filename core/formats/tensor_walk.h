#pragma once

#include <string>
#include <string_view>
#include <vector>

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
    std::vector<std::string> extraState;   // of modules, where it is no tensor
};

/// Whether torch keeps what a module's `get_extra_state` returned under that name.
bool isExtraStateName(std::string_view name);

/// Every tensor below `root`, in order, under its dotted path through dicts, lists and tuples.
/// A root that is itself a tensor is named "tensor".
FoundTensors findTensors(const TorchArchive& archive, pickle::Value root);

/// A dict's key as a part of a name, as Python's `str` spells it.
std::string keyText(pickle::Value key);

}  // namespace lens
