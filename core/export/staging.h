#pragma once

#include <optional>

#include "core/export/destination.h"
#include "core/export/publisher.h"
#include "core/export/shard_record.h"
#include "core/io/lock_file.h"
#include "core/values/host.h"

namespace lens {

/// The hidden folder inside the destination where an export is built, and the locks on it.
///
/// A shard is written in "work" and moves to "new" when it is whole, with its record in "records". That is
/// all the state that resuming and distributed tasks need. The file "plan" says which export has begun here.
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

    /// The fingerprint tells this export from others, if it keeps its shards.
    Staging(const Placement& plan, const std::string& fingerprint, const Job& job, const Host& host);
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    /// Unless shards are to be kept, leaves nothing behind: not even the folders that it had to create.
    ~Staging();

    /// What interrupted exports left there. The next one either uses it or frees it.
    static int64_t bytesLeftBehind(const Placement& plan);

    /// Creates the folders, recovers from a killed export, and throws if another export is running here.
    void enter();
    [[nodiscard]] Turn takeTurn();

    /// Which export has begun here. This and the next four need the turn.
    enum class Begun { NothingToKeep, ThisExport, AnotherExport };
    /// `earlierFingerprint` gives this export's as version 1 would have stored it.
    Begun begun(const std::function<std::string()>& earlierFingerprint = {}) const;
    void beginAfresh();
    /// Goes on with this export, in whichever version it was stored.
    void join();
    /// Judges the destination once more, when nobody else can change it, and returns what was replaced.
    Replacement publish(const FindOriginals& findOriginals);
    /// Drops all that was written.
    void clear();

    /// Has leaving drop it, whatever the plan says.
    void keepNothing() { keepsNothing_ = true; }

    /// After beginning or joining: whether the folder was since published, cleared, or taken by another
    /// export.
    bool wasTakenAway() const;

    bool isFinished(const Shard& shard) const;
    /// False if another task is writing that shard.
    bool claim(const Shard& shard);
    /// Frees the space of what killed runs had written of these claimed shards.
    void removeRemainsOf(const std::vector<const Shard*>& shards);
    /// Moves the shard from `workPath` to `finishedPath`.
    void finish(const Shard& shard, const ShardRecord& record);
    std::optional<ShardRecord> recordOf(const Shard& shard) const;

    const fs::path& folder() const { return folder_; }
    fs::path workPath(const Shard& shard) const {
        return folder_ / "work" / stagedName(shard.name, process_);
    }
    fs::path finishedPath(const std::string& name) const {
        return publisher_.newFolder() / stagedName(name, tag_);
    }
    Durability durability() const { return durability_; }

private:
    void makeFolders();
    bool takeFirstTurn();
    void waitForTurn(int triesOnceCancelled = 0);
    std::string begunPlan() const;
    void recordPlan();
    fs::path recordPath(const Shard& shard) const {
        return folder_ / "records" / stagedName(shard.name, tag_);
    }
    void tidyUp();
    void leave() noexcept;

    const Placement& plan_;
    const Job& job_;
    const Host& host_;
    fs::path folder_;
    std::string process_;  // unique to this one, across nodes
    std::string fingerprint_;
    std::string tag_;
    Durability durability_;
    Publisher publisher_;
    bool hasEntered_ = false;
    bool hasJoined_ = false;
    bool keepsNothing_ = false;
    std::vector<fs::path> createdFolders_;
    std::optional<LockFile> lock_;
};

}  // namespace lens
