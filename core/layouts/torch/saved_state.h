// Whatever files the ranks wrote, they amount to one nested state dict: the model, and perhaps an optimizer,
// further models and the trainer's own values. Each kind of save is first read into that.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/model/nodes.h"

namespace lens::torch {

bool isNamedLikeAParameter(std::string_view name);

struct Entry {
    std::vector<std::string> path;
    SourcePtr tensor;
    SourcePtr replica;                     // the same tensor again, where several ranks saved it
    std::shared_ptr<const BoxList> boxes;  // all that were saved, replicas too
    bool isCut = false;                    // no rank saved all of it
    std::optional<size_t> sameAs;          // an earlier entry, if the files store the two as one
    std::string obstacle;                  // why a tensor cannot even be listed
    std::function<Json()> readValue;       // of what is no tensor

    std::string key() const { return separatedBy(path, "."); }
    bool isValue() const { return !tensor && obstacle.empty(); }

    /// What is no tensor, or the number in a tensor of one element. Null if it is neither, or unreadable:
    /// nothing but the summary depends on it, and a check finds the damage.
    Json value() const;
};

struct SavedState {
    std::vector<Entry> entries;
    int ranks = 1;
    std::string mesh;  // "2 ddp × 4 fsdp"
    bool hasUnreadOptimizer = false;
    bool mayLackLastRanks = false;  // as each wrote its own metadata
};

}  // namespace lens::torch
