#pragma once

#include <string>
#include <vector>

#include "core/model/checkpoint.h"

namespace lens {

/// Tied names count once.
struct Totals {
    int64_t parameters = 0;
    int64_t weightBytes = 0;
    int64_t momentBytes = 0;
    int64_t diskBytes = 0;
    std::optional<DType> masterDType;
};

Totals totalsOf(const Checkpoint& checkpoint);

/// The facts of the summary line: "ZeRO stage 3", "8 ranks", "1.24 B parameters" and so on.
std::vector<std::string> summarize(const Checkpoint& checkpoint);

/// "no problems", "1 error, 2 warnings".
std::string summarize(const Findings& findings);

/// "tied", "frozen", "LoRA" and the like.
std::vector<std::string> marksOf(const Tensor& tensor);

}  // namespace lens
