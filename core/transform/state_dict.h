#pragma once

#include <string>
#include <vector>

#include "core/model/checkpoint.h"

namespace lens {

/// A tensor on its way out. Items with the same source are tied.
struct Item {
    std::string name;
    SourcePtr source;
    const Tensor* origin = nullptr;  // in the checkpoint or the base, which the caller keeps alive
};
using StateDict = std::vector<Item>;

/// Every tensor that has that state. Throws if the state was not saved.
StateDict stateDictOf(const Checkpoint& checkpoint, State state);

/// Removes the prefixes that torch.compile, DDP and Lightning put before every name, and returns them.
std::string stripWrapperPrefixes(StateDict& items);

struct NameRules {
    bool excludeFrozen = false;
    std::vector<std::string> include;  // globs
    std::vector<std::string> exclude;
    std::vector<std::string> stripPrefixes;
};

/// A glob that matches only that name.
std::string globForName(const std::string& name);

/// Filters, then renames. A glob may match the name in the checkpoint or the final one. Throws if a rule
/// matches nothing, if nothing is left, or if two names collide.
void applyNameRules(StateDict& items, const NameRules& rules);

}  // namespace lens
