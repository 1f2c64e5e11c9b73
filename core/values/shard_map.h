#pragma once

#include <string>
#include <vector>

namespace lens {

/// What a rank's share of a tensor is.
enum class Split { Whole, Flat, Rows, Columns, Replica };

/// The weights that one rank stores; or one file, where files have no rank.
struct ShardBar {
    /// Of one tensor, or of neighbours in the checkpoint's list that would be too small to see alone.
    struct Segment {
        int firstTensor = 0;
        int lastTensor = 0;
        int64_t elements = 0;
        Split split = Split::Whole;
    };

    std::string holder;
    std::vector<Segment> segments;
    int64_t padding = 0;
    int64_t fileBytes = 0;
    std::string trouble;  // a sentence, if one of its files is missing or damaged
    bool isMissing = false;

    int64_t elements() const {
        int64_t sum = padding;
        for (const Segment& segment : segments) sum += segment.elements;
        return sum;
    }
};

}  // namespace lens
