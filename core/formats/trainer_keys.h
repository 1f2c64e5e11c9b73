// The keys under which trainers keep their own state at the top of a torch file.

#pragma once

#include <string_view>

#include "core/formats/pickle.h"

namespace lens {

constexpr std::string_view kLightningVersionKey = "pytorch-lightning_version";

inline bool isLightningCheckpoint(pickle::Value root) {
    return root[kLightningVersionKey].text().has_value();
}

/// All else in one of DeepSpeed's model files is the client state.
bool isDeepSpeedsKey(std::string_view key);

}  // namespace lens
