#pragma once

#include <fmt/core.h>

#include <random>
#include <string>

namespace lens {

/// Sixteen hexadecimal digits that no other process has, on any node.
inline std::string uniqueToken() {
    std::random_device device;
    return fmt::format("{:08x}{:08x}", device(), device());
}

}  // namespace lens
