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

    /// The same for how far each tensor lies from an earlier step's.
    std::optional<std::vector<double>> findDistances(const Checkpoint& later,
                                                     const Checkpoint& earlier) const;
    void keepDistances(const Checkpoint& later, const Checkpoint& earlier,
                       const std::vector<double>& distances) const;

private:
    /// Throws if it is absent or damaged.
    std::string readEntry(const std::string& name) const;
    void writeEntry(const std::string& name, std::string bytes, const Checkpoint& measured) const;
    void shrinkToLimit() const;

    fs::path folder_;
    int64_t mostBytes_;
};

}  // namespace lens
