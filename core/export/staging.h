#pragma once

#include <optional>

#include "core/export/plan.h"
#include "core/export/swap.h"
#include "core/io/lock_file.h"
#include "core/values/host.h"

namespace lens {

/// The hidden folder inside the destination where an export is built, and the locks on it.
///
/// A shard is written in "work" and moves to "new" when it is whole, which is all the state that resuming and
/// distributed tasks need. The file "plan" says which export those shards belong to.
class Staging {
public:
    /// Excludes every other change to the staging folder and the destination while it lives.
    class Turn {
    public:
        explicit Turn(LockFile& lock) : lock_(lock) {}
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn();

    private:
        LockFile& lock_;
    };

    Staging(const ExportPlan& plan, const Job& job, const Host& host);
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    /// Unless shards are to be kept, leaves nothing behind: not even the folders that it had to create.
    ~Staging();

    /// What interrupted exports left there. The next one either uses it or frees it.
    static int64_t bytesLeftBehind(const ExportPlan& plan);

    /// Creates the folders, recovers from a killed export, and throws if another export is running here.
    void enter();

    [[nodiscard]] Turn takeTurn();

    /// Empty if no export has begun here. This and the next three need the turn.
    std::string begunPlan() const;
    /// Starts afresh.
    void begin(const std::string& fingerprint);
    /// Says anew what the shards belong to.
    void record(const std::string& fingerprint);
    void publish(const std::vector<std::string>& retired);

    bool isFinished(const Shard& shard) const;
    /// False if another task is writing that shard.
    bool claim(const Shard& shard);
    const fs::path& folder() const { return folder_; }
    fs::path workPath(const Shard& shard) const { return folder_ / "work" / shard.name; }
    fs::path finishedPath(const std::string& name) const { return swap_.newFolder() / name; }
    Durability durability() const { return durability_; }

private:
    void makeFolders();
    bool takeFirstTurn();
    void waitForTurn(bool mayCancel);
    void clear();
    bool holdsShardsToKeep() const;
    void leave() noexcept;

    const ExportPlan& plan_;
    const Job& job_;
    const Host& host_;
    fs::path folder_;
    bool keepsShards_;
    Durability durability_;
    Swap swap_;
    bool hasEntered_ = false;
    std::vector<fs::path> createdFolders_;
    std::optional<LockFile> lock_;
};

}  // namespace lens
