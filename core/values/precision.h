#pragma once

#include <array>
#include <string_view>

#include "core/base/dtype.h"

namespace lens {

/// How many weights of a linear layer share one scale, once they are fp8.
enum class Scaling { None, PerChannel, PerBlock };

/// What users choose as "the dtype" of an export.
struct Precision {
    DType dtype = DType::F32;  // of all floats but those that become fp8
    Scaling scaling = Scaling::None;

    bool isFp8() const { return scaling != Scaling::None; }
    bool operator==(const Precision&) const = default;
    bool operator<(const Precision& other) const {
        return dtype != other.dtype ? dtype < other.dtype : scaling < other.scaling;
    }
};

inline constexpr std::array kOutputDTypes{DType::F32, DType::F16, DType::BF16};

inline constexpr Precision kFp8{DType::BF16, Scaling::PerChannel};
inline constexpr Precision kFp8Block{DType::BF16, Scaling::PerBlock};
inline constexpr std::array kPrecisions{Precision{DType::F32}, Precision{DType::F16}, Precision{DType::BF16},
                                        kFp8, kFp8Block};

/// "bf16", "fp8", "fp8-block".
std::string_view nameOf(Precision precision);

/// These throw an error that lists what is accepted.
DType parseOutputDType(std::string_view text);
Precision parsePrecision(std::string_view text);
void requireOffered(Precision precision);

}  // namespace lens
