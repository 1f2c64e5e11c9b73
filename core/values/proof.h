#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace lens {

constexpr std::string_view kReceiptFile = "shardlens-receipt.json";
/// In the destination, while an export is being made.
constexpr std::string_view kStagingFolder = ".shardlens-staging";

/// A comparison of what an export wrote with a witness that it did not derive.
struct Proof {
    enum class Kind { Checksums, SelfRecords, SixteenBitCopy, Replicas, ReadBack, Fit };
    enum class Outcome { Passed, Failed, Impossible };

    Kind kind = Kind::Checksums;
    Outcome outcome = Outcome::Passed;
    std::string subject;  // "the inputs' checksums"
};

/// As a receipt spells them.
inline constexpr std::array<std::string_view, 6> kProofNames{"checksums", "self-records", "16-bit-copy",
                                                             "replicas",  "read-back",    "fit"};
inline constexpr std::array<std::string_view, 3> kOutcomeNames{"passed", "failed", "impossible"};

bool anyFailed(const std::vector<Proof>& proofs);
/// Whether the output was read back, and no proof failed.
bool areVerified(const std::vector<Proof>& proofs);

/// One sentence: what failed, what was proved, and what could not be.
std::string describeProofs(const std::vector<Proof>& proofs);

}  // namespace lens
