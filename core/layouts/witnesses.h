// The files of one save record much of the same: the release, the settings, the step. Where they differ, some
// file does not belong.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/base/finding.h"

namespace lens {

/// What files can disagree on. An earlier one explains a later one: another step has another learning rate.
enum class Subject {
    Release,
    Settings,
    Ranks,
    Step,
    // These belong to one optimizer, and so are compared within a model rank only.
    Partitioning,
    OptimizerStep,
    LossScale,
    Hyperparameters,
};

struct Claim {
    Subject subject;
    std::vector<std::string> facts;  // each completes "it records": "step 4"

    bool operator==(const Claim&) const = default;
};
using Claims = std::vector<Claim>;

/// Whether they differ on a subject that both speak of.
bool contradict(const Claims& a, const Claims& b);

struct Witness {
    fs::path file;
    int modelRank = 0;
    Claims claims;
    Claims expected;           // of the others; it settles their dispute, but starts none
    bool isEssential = false;  // it decides more than the values that are read from it
};

/// A finding for each file that is outvoted. Where the vote is a draw, for every file that took part.
Findings oddOnesOut(std::vector<Witness> witnesses, std::set<fs::path> setAside);

}  // namespace lens
