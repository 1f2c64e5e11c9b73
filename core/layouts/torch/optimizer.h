// Under its own key, an optimizer has a state for each parameter, and the settings of its groups:
//
//     state.NAME.exp_avg        param_groups.0.lr, param_groups.0.params       as torch nests them
//                               param_groups.NAME.lr                           as torchtitan flattens them
//                               param_groups                                   one value, up to torch 2.3

#pragma once

#include <map>
#include <set>

#include "core/layouts/reading.h"
#include "core/layouts/torch/saved_state.h"

namespace lens::torch {

struct Optimizer {
    using Fields = std::map<std::string, const Entry*>;

    std::map<std::string, Fields> states;    // by the name of the parameter
    std::map<std::string, Fields> settings;  // by the number of a group, or the name of a parameter
    const Entry* allSettings = nullptr;
};

struct Optimizers {
    /// The entries must outlive it.
    static Optimizers among(const std::vector<Entry>& entries);

    /// From a save of its own. With no entries, it is one that could not be read.
    void addFrom(const std::string& save, const std::vector<Entry>& saved);
    /// Such as "critic_optimizer", whose names may well be those of the main model.
    void leaveOutThoseOf(const std::vector<SavedModel>& otherModels);

    std::map<std::string, Optimizer> byKey;
    std::set<const Entry*> entries;
};

/// Gives the model's tensors their moments and groups, and marks those that were evidently frozen.
void addOptimizers(Reading& reading, const Optimizers& optimizers, TensorTable& model);

/// Keeps what it needs of the entries, and reads their values only when it is called.
ReadAdamRecord adamRecordOf(const Optimizers& optimizers, const TensorTable& model, const fs::path& save);

/// Each parameter counts its steps, in any rank's file. Has the files testify to their count, and returns it
/// if all agree.
std::optional<int64_t> hearStepCounts(Reading& reading, const Optimizers& optimizers, int ranks);

}  // namespace lens::torch
