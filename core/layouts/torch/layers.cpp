#include "core/layouts/torch/layers.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/formats/model_config.h"
#include "core/values/place.h"

namespace lens::torch {
namespace {

using Roles = std::set<std::string>;

std::map<std::string, Roles> blocksOf(const Roles& roles) {
    std::map<std::string, Roles> blocks;
    for (const std::string& role : roles) blocks[role.substr(0, role.find('.'))].insert(role);
    return blocks;
}

/// Of the projections out of the hidden state, or back into it, the first; empty if there is none.
std::string projectionIn(const Roles& block, size_t hiddenAxis) {
    const auto found = std::ranges::find(block, hiddenAxis, hiddenAxisOf);
    return found != block.end() ? *found : "";
}

/// A block of another kind has tensors of its own, and still gives its result back.
std::string roleMissingFrom(const Roles& block, const Roles& other) {
    if (block.size() < other.size() && std::ranges::includes(other, block))
        return *std::ranges::mismatch(block, other).in2;
    const bool leadsNowhere = !projectionIn(block, 1).empty() && projectionIn(block, 0).empty();
    return leadsNowhere ? projectionIn(other, 0) : "";
}

}  // namespace

Layers::Layers(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
        const Place place = Place::of(name);
        if (!place.isInLayer()) continue;
        count_ = std::max(count_, place.layer + 1);
        experts_ = std::max(experts_, place.expert + 1);
        stacks_[place.stack][place.layer].insert(place.role);
    }
}

bool Layers::areAlike() const {
    for (const auto& [stack, layers] : stacks_) {
        for (const auto& [layer, roles] : layers) {
            if (roles != layers.begin()->second) return false;
        }
    }
    return true;
}

std::string Layers::strayGap() const {
    for (const auto& [stack, layers] : stacks_) {
        std::map<std::string, Roles> earlier;  // each block, as the last layer that has it had it
        std::map<std::string, int> layerOfEarlier;
        for (const auto& [layer, roles] : layers) {
            for (auto& [name, block] : blocksOf(roles)) {
                if (earlier.contains(name)) {
                    if (const std::string role = roleMissingFrom(block, earlier[name]); !role.empty())
                        return fmt::format("{}.{}.{}", stack, layer, role);
                    if (const std::string role = roleMissingFrom(earlier[name], block); !role.empty())
                        return fmt::format("{}.{}.{}", stack, layerOfEarlier[name], role);
                }
                earlier[name] = std::move(block);
                layerOfEarlier[name] = layer;
            }
        }
    }
    return {};
}

}  // namespace lens::torch
