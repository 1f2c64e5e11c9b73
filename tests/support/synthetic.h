#pragma once

#include <random>

#include "tests/support/python_value.h"

namespace lens::testing {

struct Parameter {
    std::string name;
    Shape shape;
    Values values;
};
using Parameters = std::vector<Parameter>;

/// Bell-shaped like weights, and a pure function of the seed and the index.
Values noise(uint64_t seed);

Parameters randomParameters(std::mt19937& random, int count, const std::string& prefix);

/// Writes ZeRO's files for one model rank, by the arithmetic of DeepSpeed's source.
struct SyntheticRun {
    struct MasterShard {
        fs::path file;
        Range bytes;
    };

    int stage = 3;
    int ranks = 2;
    std::vector<Parameters> groups;
    Parameters frozen;
    DType frozenDType = DType::BF16;
    std::vector<std::pair<std::string, std::string>> ties;  // alias, owner
    bool hasMoments = true;                                 // exp_avg is half the weights
    bool keepsPadding = false;                              // below stage 3, as older releases do
    int modelRank = 0;
    int modelRanks = 1;
    Py::Dict clientState;  // overrides, as in DeepSpeed

    std::vector<MasterShard> save(const fs::path& tagFolder) const;
};

}  // namespace lens::testing
