#pragma once

#include "core/base/finding.h"
#include "core/values/comparison.h"
#include "core/values/tensor_info.h"

namespace lens {

struct Verdict {
    enum class Kind { StoredOnce, Identical, Different, Incomparable };

    Kind kind = Kind::StoredOnce;
    Comparison comparison;
    std::string word;  // "identical", "drifted"
    std::string sentence;
};

/// Two tensors of one checkpoint that should be, or happen to be, the same.
struct SharedPair {
    enum class Kind { Tie, Copy, Twins, Chosen };

    struct Side {
        std::string title;
        TensorKey key;
        TensorForm form;
    };

    Kind kind = Kind::Tie;
    Side first;
    Side second;
    std::vector<std::string> evidence;  // sentences: who declares it, and what was compared
    bool hasConflict = false;
    std::optional<Verdict> verdict;  // once their values were read
};

/// What the files of an export make of a tie.
struct TieFate {
    /// Undone: nothing ties the names now, but no value is lost by that.
    enum class Kind { Kept, Undone, Lost };

    Kind kind = Kind::Kept;
    std::string sentence;
};

/// The declared pairs and then the twins, each with its verdict.
struct PairSurvey {
    std::vector<SharedPair> pairs;
    Findings drifts;
};

}  // namespace lens
