#pragma once

#include <optional>
#include <string>

#include "core/layouts/deepspeed/auto_tp.h"
#include "core/layouts/deepspeed/choose_rules.h"
#include "core/layouts/deepspeed/split_model.h"

namespace lens::deepspeed {

/// The rule for each tensor of one model: the written one, mended or refused where the model shows that it
/// gives the right shape and the wrong rows.
class RuleBook {
public:
    RuleBook(const SplitModel& model, ChosenRules chosen);

    JoinRule ruleFor(const Tensor& tensor) const;

    /// Null if the trainer split the model.
    const AutoTp* autoTp() const { return autoTp_ ? &*autoTp_ : nullptr; }

private:
    JoinRule ownRuleFor(const std::string& name) const;
    JoinRule withoutPadding(const std::string& name, JoinRule rule) const;
    int64_t joinedRowsOf(const std::string& name) const;
    std::optional<int64_t> findPaddedRows() const;

    const SplitModel& model_;
    std::optional<JoinRules> rules_;
    std::optional<AutoTp> autoTp_;
    std::optional<int64_t> paddedRows_;  // of the vocabulary, if that is clear
};

}  // namespace lens::deepspeed
