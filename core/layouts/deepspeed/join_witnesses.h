#pragma once

#include <optional>
#include <string>

#include "core/base/codes.h"
#include "core/layouts/deepspeed/rule_book.h"

namespace lens::deepspeed {

struct Objection {
    Code code = Code::TpRules;
    std::string reason;  // a clause about "it", the tensor
};

/// What speaks against a join that gave this shape: config.json, AutoTP's record, a bias's weight, or the
/// slices' values.
std::optional<Objection> objectionTo(const SplitModel& model, const RuleBook& book, const Tensor& tensor,
                                     const JoinRule& rule, const Shape& joined);

}  // namespace lens::deepspeed
