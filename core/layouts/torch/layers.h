#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace lens::torch {

/// Which roles each of a model's layers has.
class Layers {
public:
    explicit Layers(const std::vector<std::string>& names);

    int count() const { return count_; }
    /// In the layer that has most, where each has its own tensors.
    int experts() const { return experts_; }
    bool areAlike() const;

    /// The name of a tensor that a layer lacks, to judge by the same block of another layer, such as its
    /// `self_attn`. Empty if they differ only as two kinds of layer would.
    std::string strayGap() const;

private:
    std::map<std::string, std::map<int, std::set<std::string>>> stacks_;
    int count_ = 0;
    int experts_ = 0;
};

}  // namespace lens::torch
