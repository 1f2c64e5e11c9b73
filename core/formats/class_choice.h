#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/formats/architectures.h"

namespace lens {

/// Thins out the names of a model to a few that have all its modules: one expert stands for all.
class Outline {
public:
    void add(std::string_view name);
    const std::set<std::string>& names() const { return names_; }

private:
    std::set<std::string> names_;
};

struct ClassChoice {
    ArchitecturePtr best;             // null if the table does not have the class
    std::vector<std::string> rivals;  // that nothing tells from it
};

/// The class that the config names, unless the names are plainly those of another of its type, as when a
/// classifier is trained on a language model's config. Without `architectures`, the class that they fit best.
/// What is `borrowed` from a base may be left out. `task` is how a classifier's name is known to end.
ClassChoice chooseClass(const Json& config, const Outline& names, const Outline& borrowed = {},
                        std::string_view task = {});

inline ArchitecturePtr architectureFor(const Json& config, const Outline& names,
                                       const Outline& borrowed = {}) {
    return chooseClass(config, names, borrowed).best;
}

/// Whether its loader makes one tensor of the head and the embedding.
bool tiesHead(const Json& config, const Architecture& architecture);
/// The same for any of its aliases.
bool restoresAlias(const Json& config, const Architecture& architecture, const std::string& alias);

}  // namespace lens
