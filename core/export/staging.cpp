#include "core/export/staging.h"

#include <set>
#include <thread>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/token.h"
#include "core/export/fingerprint.h"
#include "core/formats/weight_names.h"
#include "core/io/discard.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr int64_t kSessionSlot = 0;  // shared by the tasks of one distributed export, else exclusive
constexpr int64_t kTurnSlot = 1;
constexpr int64_t kFirstShardSlot = 2;

/// Single files under other names than a model's do not concern each other, so each has a folder of its own.
fs::path stagingFolderOf(const Placement& plan) {
    const bool isModelsName = isEntryFile(indexOfShard(plan.entryFile).value_or(plan.entryFile));
    if (!plan.target.isSingleFile || isModelsName) return plan.target.folder / kStagingFolder;
    return plan.target.folder / fmt::format("{}-{:016x}", kStagingFolder, digestOf(plan.entryFile));
}

}  // namespace

Staging::Turn::~Turn() {
    lock_.unlock(kTurnSlot);
}

Staging::Staging(const Placement& plan, const std::string& fingerprint, const Job& job, const Host& host)
    : plan_(plan),
      job_(job),
      host_(host),
      folder_(stagingFolderOf(plan)),
      process_(uniqueToken()),
      fingerprint_(plan.options.keepsShards() ? fingerprint : "not resumable " + process_),
      tag_(fmt::format("{:016x}", digestOf(fingerprint_))),
      // A kept shard is trusted later, so it must have reached the disk.
      durability_(plan.options.sync || plan.options.keepsShards() ? Durability::Flushed : Durability::Cached),
      publisher_(plan.target.folder, folder_, process_, durability_) {}

Staging::~Staging() {
    if (hasEntered_) leave();
}

int64_t Staging::bytesLeftBehind(const Placement& plan) {
    int64_t bytes = 0;
    for (const fs::path& folder : {stagingFolderOf(plan) / "new", stagingFolderOf(plan) / "work"}) {
        for (const std::string& name : listFolder(folder))
            bytes += FileIdentity::of(folder / name).value_or(FileIdentity{}).bytes;
    }
    return bytes;
}

void Staging::enter() {
    for (const fs::path& path :
         {folder_, folder_ / "new", folder_ / "old", folder_ / "work", folder_ / "records"}) {
        std::error_code ignored;
        if (!fs::is_symlink(path, ignored)) continue;
        throw Error(Code::BadDestination, "{} should be a folder, and is a link. Remove it.", path.string())
            .inFile(path);
    }
    hasEntered_ = true;  // only now: cleaning up through a link would empty some other folder

    while (!takeFirstTurn()) job_.throwIfCancelled();
    const Turn turn(*lock_);
    if (!lock_->tryLock(kSessionSlot,
                        plan_.options.task ? LockFile::Mode::Shared : LockFile::Mode::Exclusive)) {
        throw Error(Code::OtherExport,
                    "Another export is writing to {}. Wait for it, or choose another destination.",
                    plan_.target.folder.string())
            .inFile(plan_.target.folder);
    }
    if (publisher_.recover()) clear();
}

void Staging::makeFolders() {
    constexpr int kAttempts = 5;  // a task that leaves may remove an empty parent under us
    for (int attempt = 1;; ++attempt) {
        std::vector<fs::path> absent;
        for (fs::path path = folder_; !nameExists(path); path = path.parent_path())
            absent.insert(absent.begin(), path);
        try {
            for (const fs::path& path : absent) {
                if (makeFolder(path)) createdFolders_.push_back(path);
            }
            return;
        } catch (const Error&) {
            if (attempt == kAttempts) throw;
        }
    }
}

/// Ends with the turn held. False if a leaving export removed the folder meanwhile.
bool Staging::takeFirstTurn() {
    makeFolders();
    lock_.emplace(folder_ / "lock");
    if (*lock_) waitForTurn();
    if (*lock_ && lock_->isStillLinked()) return true;
    lock_.reset();
    return false;
}

void Staging::waitForTurn(int triesOnceCancelled) {
    while (!lock_->tryLock(kTurnSlot, LockFile::Mode::Exclusive)) {
        if (job_.isCancelled() && triesOnceCancelled-- == 0) throw Cancelled();
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

Staging::Turn Staging::takeTurn() {
    waitForTurn();
    return Turn(*lock_);
}

std::string Staging::begunPlan() const {
    return nameExists(folder_ / "plan") ? readWholeFile(folder_ / "plan") : "";
}

Staging::Begun Staging::begun(const std::function<std::string()>& earlierFingerprint) const {
    const std::string begun = begunPlan();
    if (!isKeptPlan(begun)) return Begun::NothingToKeep;
    const bool isThis = plan_.options.keepsShards() &&
                        (begun == fingerprint_ || (earlierFingerprint && begun == earlierFingerprint()));
    return isThis ? Begun::ThisExport : Begun::AnotherExport;
}

void Staging::beginAfresh() {
    clear();
    recordPlan();
}

void Staging::join() {
    for (const Shard& shard : plan_.shards) {
        const fs::path untagged = publisher_.newFolder() / shard.name;  // version 1's, which has no record
        if (nameExists(untagged)) movePath(untagged, finishedPath(shard.name));
    }
    recordPlan();
}

void Staging::recordPlan() {
    const bool keepsShards = plan_.options.keepsShards();
    makeFolder(folder_ / "work");
    makeFolder(publisher_.newFolder());
    if (keepsShards) makeFolder(folder_ / "records");
    if (begunPlan() != fingerprint_) {
        const fs::path draft = folder_ / stagedName("plan", process_);
        writeWholeFile(draft, fingerprint_, keepsShards ? Durability::Flushed : Durability::Cached);
        movePath(draft, folder_ / "plan");
    }
    hasJoined_ = true;
}

bool Staging::wasTakenAway() const {
    return hasJoined_ && begunPlan() != fingerprint_;
}

bool Staging::isFinished(const Shard& shard) const {
    return hasSize(finishedPath(shard.name), shard.layout.fileBytes);
}

bool Staging::claim(const Shard& shard) {
    return lock_->tryLock(kFirstShardSlot + (&shard - plan_.shards.data()), LockFile::Mode::Exclusive);
}

void Staging::removeRemainsOf(const std::vector<const Shard*>& shards) {
    std::set<std::string, std::less<>> names;
    for (const Shard* shard : shards) names.insert(workPath(*shard).stem());
    for (const std::string& name : listFolder(folder_ / "work")) {
        if (names.contains(name) || names.contains(fs::path(name).stem().native()))
            removeTree(folder_ / "work" / name);
    }
}

void Staging::finish(const Shard& shard, const ShardRecord& record) {
    // Not flushed: without its record, a shard is compared with the inputs.
    if (plan_.options.keepsShards()) writeWholeFile(recordPath(shard), record.text(), Durability::Cached);
    movePath(workPath(shard), finishedPath(shard.name));
}

std::optional<ShardRecord> Staging::recordOf(const Shard& shard) const {
    if (!nameExists(recordPath(shard))) return std::nullopt;
    return ShardRecord::parse(readWholeFile(recordPath(shard)));
}

Replacement Staging::publish(const FindOriginals& findOriginals) {
    if (durability_ == Durability::Flushed) {
        for (const fs::path& created : createdFolders_) flushFolder(created.parent_path());
    }
    Replacement replacement;
    publisher_.publish({tag_, namesToInstall(plan_)}, [&] {
        replacement = planReplacement(plan_, findOriginals);
        requireConsent(plan_, replacement);
        job_.throwIfCancelled();  // the last chance
        return replacement.retired();
    });
    try {
        clear();
    } catch (const Error&) {
        // The export stands; leaving tries again, and so does the next export.
    }
    return replacement;
}

void Staging::clear() {
    removeTree(folder_ / "plan");  // first, so that no shard outlives the record of what it is
    hasJoined_ = false;
    for (const std::string& name : listFolder(folder_)) {
        if (name != "lock" && !publisher_.isAnothersRoom(name)) removeTree(folder_ / name);
    }
}

/// The last one to leave empties the folder, but for shards that are to be kept.
void Staging::tidyUp() {
    constexpr int kTriesOnceCancelled = 100;  // a task that was cancelled with us lets go at once
    if (!lock_ && nameExists(folder_)) lock_.emplace(folder_ / "lock");
    if (!lock_ || !*lock_) return;
    waitForTurn(kTriesOnceCancelled);
    lock_->unlock(kSessionSlot);
    const bool isLast = lock_->isStillLinked() && lock_->tryLock(kSessionSlot, LockFile::Mode::Exclusive);
    if (!isLast || publisher_.isInDoubt()) return;
    if (wasTakenAway() && !begunPlan().empty()) return;  // by an export whose locks ours do not see

    discardFilesIn(folder_ / "work", host_);
    if (!keepsNothing_ && isKeptPlan(begunPlan()) && !listFolder(publisher_.newFolder()).empty()) return;
    discardFilesIn(publisher_.newFolder(), host_);
    clear();
    removeTree(folder_ / "lock");
}

void Staging::leave() noexcept {
    // A passing fault gets a second try; what is left after that, the next export clears.
    for (int attempt = 0; attempt < 2; ++attempt) {
        try {
            tidyUp();
            break;
        } catch (const std::exception&) {
            continue;
        }
    }
    // Before the folder goes: a network file system keeps a stand-in for an open, removed file.
    lock_.reset();
    for (int attempt = 0; attempt < 2; ++attempt) {
        removeFolderIfEmpty(folder_);
        for (auto created = createdFolders_.rbegin(); created != createdFolders_.rend(); ++created)
            removeFolderIfEmpty(*created);
    }
}

}  // namespace lens
