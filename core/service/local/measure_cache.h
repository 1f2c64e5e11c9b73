#pragma once

#include <optional>
#include <vector>

#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// Exact measures on disk, one file for each checkpoint, found by the identity of the checkpoint's files. It
/// only saves time: an entry that cannot be written, read or trusted is as good as absent.
class MeasureCache {
public:
    static constexpr int64_t kUsualLimit = 64'000'000;

    /// With no folder, it keeps nothing.
    explicit MeasureCache(fs::path folder, int64_t mostBytes = kUsualLimit)
        : folder_(std::move(folder)), mostBytes_(mostBytes) {}

    std::optional<std::vector<TensorMeasures>> find(const Checkpoint& checkpoint) const;
    /// Makes room by removing the entries that were used longest ago.
    void keep(const Checkpoint& checkpoint, const std::vector<TensorMeasures>& measures) const;

private:
    fs::path entryOf(const Checkpoint& checkpoint) const;
    void shrinkToLimit() const;

    fs::path folder_;
    int64_t mostBytes_;
};

}  // namespace lens
