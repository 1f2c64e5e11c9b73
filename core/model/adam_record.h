#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "core/formats/json.h"
#include "core/formats/torch_archive.h"

namespace lens {

/// What a run's optimizer saved beside its masters and moments, and needs in order to go on.
struct AdamRecord {
    /// Takes down that a parameter's state has that key.
    void addStateKey(std::string_view key) {
        if (key != "step" && key != "exp_avg" && key != "exp_avg_sq") otherStates.emplace(key);
    }

    std::map<int, Json> groups;            // by `Group::index`: its settings that are plain values
    std::set<std::string> unreadSettings;  // the others
    std::set<std::string> otherStates;     // such as AMSGrad's max_exp_avg_sq
    std::set<double> steps;                // one, if all parameters agree
    bool countsInTensor = false;           // as torch's Adam does, and not DeepSpeed's own
    /// How many parameters have a state, where only their shapes and their order tell which they are.
    std::optional<int64_t> unnamedStates;

    std::shared_ptr<const TorchArchive> archive;
    pickle::Value wrapper;  // in that archive: the dict that has ZeRO's loss scaler, if any does
};

/// Opening does not need the record, so it is read on demand. Throws if the optimizer is not one of a
/// data-parallel model.
using ReadAdamRecord = std::function<AdamRecord()>;

}  // namespace lens
