#pragma once

#include <string>
#include <vector>

#include "core/analysis/comparison.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Two tensors that should be, or happen to be, the same.
struct SharedPair {
    enum class Kind { Tie, Copy, Twins, Chosen };

    Kind kind = Kind::Tie;
    std::string firstName;
    std::string secondName;
    SourcePtr first;
    SourcePtr second;                   // the same as `first` if the data is stored once
    std::vector<std::string> evidence;  // sentences: who declares it, and what was compared
    bool hasConflict = false;
};

struct Verdict {
    enum class Kind { StoredOnce, Identical, Different, Incomparable };

    Kind kind = Kind::StoredOnce;
    Comparison comparison;
    std::string word;  // "identical", "drifted"
    std::string sentence;
};

/// Every declared tie, and every copy that another rank keeps. Reads nothing.
std::vector<SharedPair> declaredPairs(const Checkpoint& checkpoint);

/// Equal tensors that nothing ties. Constant ones, such as fresh biases, do not count.
std::vector<SharedPair> findTwins(const Checkpoint& checkpoint, Job& job);

Verdict judge(const SharedPair& pair, Job& job);

/// For a declared pair whose verdict is Different.
Finding findingOfDrift(const SharedPair& pair, const Verdict& verdict);

/// One sentence on what became of a tie in files that were written.
std::string describeTieInExport(const Checkpoint& written, const std::string& alias, const std::string& owner,
                                Job& job);

}  // namespace lens
