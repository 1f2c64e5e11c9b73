#pragma once

#include <optional>
#include <string>

#include "core/layouts/deepspeed/join_rules.h"
#include "core/layouts/deepspeed/split_model.h"

namespace lens::deepspeed {

/// Whether DeepSpeed itself split the model, and not the trainer.
bool usesAutoTp(const ModelFile& model);

/// What is known of the way in which AutoTP cut a model, from what it recorded and from its release.
class AutoTp {
public:
    AutoTp(const SplitModel& model, std::optional<JoinRules> recorded);

    /// The rule with the order of rows that AutoTP really used; an impossible one where that cannot be told.
    JoinRule corrected(const std::string& name, const JoinRule& rule) const;

    /// The dimension on which it split a weight, if it split it: by its record, or by a name that all its
    /// ways treat alike.
    std::optional<size_t> knownAxisOf(const std::string& name) const;

private:
    /// Nothing for a weight whose slices are simply its consecutive parts.
    std::optional<JoinRule> unrecordedCutOf(const std::string& name) const;
    bool wentByNames() const;  // false if unsure
    JoinRule cutByName(const std::string& name) const;
    bool isSlicedEmbedding(const std::string& name) const;

    const SplitModel& model_;
    std::optional<JoinRules> recorded_;
    bool hasSpecs_ = false;
    Patterns shapedSpecs_;
    bool splitsHead_ = false;
};

}  // namespace lens::deepspeed
