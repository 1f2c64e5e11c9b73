#pragma once

#include "core/transform/target_model.h"

namespace lens {

/// Whether two sources of one shape and dtype have the same bytes.
using AreEqual = std::function<bool(const SourcePtr& a, const SourcePtr& b)>;

/// Where each name of a tie was saved in full, makes one tensor of those that are equal.
void joinEqualTies(const std::vector<Tie>& ties, const AreEqual& areEqual, StateDict& items);

/// Makes the config tie what is one tensor and nothing else, in the words of transformers 4 and 5 alike, and
/// marks the aliases that a loader will then restore. First it joins the equal copies that the config ties.
void reconcileTies(TargetModel& model, const AreEqual& areEqual, Draft& draft);

}  // namespace lens
