#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/model/checkpoint.h"

namespace lens {

/// A tensor on its way out. Items with the same source are tied.
struct Item {
    std::string name;
    SourcePtr source;
    /// What it was made from, in the checkpoint or the base, which the caller keeps alive. Several items may
    /// have one origin.
    const Tensor* origin = nullptr;
    std::optional<DType> cast;  // left to the writer, which also watches for overflow
    /// The other tensors that went into it, such as the factors of a LoRA merge. An export proves them too.
    std::vector<const Tensor*> addends;
    bool isRestoredByLoader = false;  // an alias that the exported config ties back
    bool isEqualCopy = false;         // saved on its own, but found to be the tensor that it is tied to
    bool isScales = false;            // of the item before it, which became fp8

    DType dtype() const { return cast.value_or(source->dtype()); }
};

using StateDict = std::vector<Item>;

std::vector<const Item*> pointersTo(const StateDict& items);

/// One step from a state dict to another. It may drop, rename, combine and split items.
struct Transform {
    /// All that decides what it does, but no path: an export resumes only where these are unchanged.
    std::string description;
    std::function<StateDict(StateDict items, Findings& findings)> apply;
};

/// A state dict, with the record of how it came to be.
struct Draft {
    StateDict items;
    Findings findings;
    std::vector<std::string> history;

    void apply(const Transform& transform);
};

/// Every tensor that has that state. Throws if the state was not saved.
Draft draftOf(const Checkpoint& checkpoint, State state);

inline bool isCastable(const Source& source, const Tensor& origin) {
    return isCastable(source.dtype(), origin.quantized);
}

/// But for those whose dtype is chosen already.
Transform castFloats(DType dtype);

}  // namespace lens
