#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/shared_pair.h"

namespace lens {

/// Every declared tie, and every copy that another rank keeps. Reads nothing.
std::vector<SharedPair> declaredPairs(const Checkpoint& checkpoint);

/// Judges those, and finds the twins: equal tensors that nothing ties, but for constant ones such as fresh
/// biases.
PairSurvey surveyPairs(const Checkpoint& checkpoint, Job& job);

Verdict judge(SharedPair::Kind kind, const Source& first, const Source& second, Job& job);

/// What became of a tie in files that were written.
TieFate fateOfTie(const Checkpoint& written, const std::string& alias, const std::string& owner, Job& job);

}  // namespace lens
