#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lens {

/// What one of transformers' classes expects of its tensors.
struct Architecture {
    std::string name;
    std::vector<std::string> conv1dModules;  // which store their weight as inputs x outputs: "c_proj"

    bool isConv1D(std::string_view module) const;
};

}  // namespace lens
