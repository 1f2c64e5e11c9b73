// A process takes up the export in the staging folder, writes its own shards, and publishes if it then finds
// all of them finished. Alone, it has all shards as its own. Only the publisher decides whether the shards of
// other processes, earlier or concurrent, can be trusted, and it completes the checksums from their records.

#include "core/export/exporter.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/error.h"
#include "core/export/destination.h"
#include "core/export/fingerprint.h"
#include "core/export/plan_receipt.h"
#include "core/export/published.h"
#include "core/export/shard_maker.h"
#include "core/export/side_files.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

/// Task i of n writes shards i, i + n and so on.
std::vector<const Shard*> shardsOf(const ExportPlan& plan, Task task) {
    std::vector<const Shard*> own;
    for (int64_t index = task.index; index < std::ssize(plan.shards); index += task.count)
        own.push_back(&plan.shards[index]);
    return own;
}

class Exporter {
public:
    Exporter(const ExportPlan& plan, Job& job, const Host& host)
        : plan_(plan),
          options_(plan.options),
          folder_(plan.target.folder),
          job_(job),
          staging_(plan, plan.options.keepsShards() ? fingerprintOf(plan) : "", job, host),
          own_(shardsOf(plan, plan.options.task.value_or(Task{}))) {}

    ExportResult run() {
        staging_.enter();
        result_.outcome = ExportResult::Outcome::LeftToOtherTasks;
        if (takeUp(/*mayBegin=*/!options_.task) || takeUpUnlessPublished()) {
            try {
                writeShards(claimed_);
                publishIfComplete();
            } catch (const Error& error) {
                if (error.code() == Code::OtherExport || !staging_.wasTakenAway()) throw;
                concludeAfterTakeover();
            }
        }
        if (maker_) append(result_.findings, maker_->warnings());
        return std::move(result_);
    }

private:
    /// Made late, as it starts by reading.
    ShardMaker& maker() {
        if (!maker_) maker_.emplace(plan_, staging_, job_);
        return *maker_;
    }

    /// Takes up the export that has begun here, or begins one if it may. False if it did neither.
    bool takeUp(bool mayBegin) {
        using enum Staging::Begun;
        const auto turn = staging_.takeTurn();
        const Staging::Begun begun = staging_.begun([this] { return firstVersionFingerprintOf(plan_); });
        if (begun == NothingToKeep && !mayBegin) return false;
        if (begun == AnotherExport && options_.task) {
            throw Error(
                Code::OtherExport,
                "Another task, or an earlier run, began an export to {} with other options, inputs or "
                "arithmetic. Give every task the same program and command; to start over, remove {}.",
                folder_.string(), staging_.folder().string())
                .inFile(staging_.folder());
        }
        requireConsent(plan_, planReplacement(plan_));
        if (begun == AnotherExport && options_.resume) {
            result_.findings.emplace_back(
                Code::NotResumed,
                "The inputs, options or arithmetic have changed, so the export started over.");
        }
        if (begun == ThisExport) {
            staging_.join();
        } else {
            staging_.beginAfresh();
        }
        claimUnfinishedShards();
        return true;
    }

    void claimUnfinishedShards() {
        for (const Shard& shard : plan_.shards) {
            if (staging_.isFinished(shard)) foundFinished_.insert(&shard);
        }
        int64_t bytes = 0;
        for (const SideFile& file : plan_.sideFiles) bytes += file.bytes;
        for (const Shard* shard : own_) {
            if (foundFinished_.contains(shard) || !staging_.claim(*shard)) continue;
            claimed_.push_back(shard);
            bytes += shard->layout.fileBytes;
        }
        result_.shardsKept = std::ssize(own_) - std::ssize(claimed_);
        staging_.removeRemainsOf(claimed_);
        requireFreeSpace(folder_, bytes);
    }

    /// A task that starts late may find that the others have finished without it.
    bool takeUpUnlessPublished() {
        if (own_.empty()) return false;
        if (seemsPublished(plan_)) {
            if (maker().arePublished(own_)) {
                result_.outcome = ExportResult::Outcome::AlreadyPublished;
                return false;
            }
            // Other tasks may have found their own shards in order, and ended.
            own_ = shardsOf(plan_, Task{});
        }
        return takeUp(/*mayBegin=*/true);
    }

    void writeShards(const std::vector<const Shard*>& shards) {
        if (shards.empty()) return;
        maker().write(shards);
        result_.shardsWritten += std::ssize(shards);
    }

    void publishIfComplete() {
        const auto turn = staging_.takeTurn();
        if (staging_.wasTakenAway()) return concludeAfterTakeover();
        if (!std::ranges::all_of(plan_.shards,
                                 [&](const Shard& shard) { return staging_.isFinished(shard); })) {
            if (options_.task) return;
            throwTakenOver();
        }
        adoptOtherShards();
        completeProofs();
        job_.setActivity("Putting the files in place");
        stageSideFiles();

        plan_.inputs.verifyUnchanged();
        const Replacement replacement = staging_.publish([this] { return Originals::of(plan_); });
        result_.outcome = ExportResult::Outcome::Published;
        result_.replaced = replacement.replaced;
        append(result_.findings, replacement.warnings);
    }

    /// A shard that was there before this process came may have lain for weeks, so it is always read back.
    void adoptOtherShards() {
        std::vector<const Shard*> spoilt;
        for (const Shard& shard : plan_.shards) {
            if (!maker().has(shard) && !maker().adopt(shard, foundFinished_.contains(&shard)))
                spoilt.push_back(&shard);
        }
        for (const Shard* shard : spoilt) {
            removeTree(staging_.finishedPath(shard->name));
            if (std::ranges::binary_search(own_, shard)) --result_.shardsKept;
        }
        writeShards(spoilt);
    }

    void completeProofs() {
        plan_.inputs.verifyUnchanged();  // a file that was rewritten is not corrupt
        try {
            result_.proofs = maker().completeProofs();
        } catch (const Error& error) {
            if (error.code() == Code::Checksum && options_.keepsShards()) staging_.clear();
            throw;
        }
    }

    void stageSideFiles() {
        const auto stage = [this](std::string_view name, const std::string& content) {
            writeWholeFile(staging_.finishedPath(std::string(name)), content, staging_.durability());
        };
        for (const SideFile& file : plan_.sideFiles) stage(file.name, contentOf(file));
        if (plan_.hasReceipt())
            stage(kReceiptFile, receiptFileFor(plan_, receiptOf(plan_, maker().crcs(), result_.proofs)));
    }

    /// All is well only if it was a fellow task that published, and the destination shows that.
    void concludeAfterTakeover() {
        const bool isThere =
            plan_.hasReceipt() ? seemsPublished(plan_) : nameExists(folder_ / plan_.entryFile);
        if (!options_.task || !isThere || !maker().arePublished(own_)) throwTakenOver();
        result_.outcome = ExportResult::Outcome::AlreadyPublished;
    }

    [[noreturn]] void throwTakenOver() const {
        throw Error(
            Code::OtherExport,
            "Shards vanished from {} during the export: a task failed, or another export took the folder, as "
            "it can where locks are local to a node. Run this one again, alone.",
            staging_.folder().string())
            .inFile(staging_.folder());
    }

    const ExportPlan& plan_;
    const ExportOptions& options_;
    const fs::path& folder_;
    Job& job_;
    Staging staging_;
    std::optional<ShardMaker> maker_;
    std::vector<const Shard*> own_;
    std::vector<const Shard*> claimed_;
    std::unordered_set<const Shard*> foundFinished_;
    ExportResult result_;
};

}  // namespace

ExportResult runExport(const ExportPlan& plan, Job& job, const Host& host) {
    const auto start = std::chrono::steady_clock::now();
    planReplacement(plan);  // refuses a hopeless destination before anything is created
    const bool maySkip = plan.options.isOneOfSteps || plan.options.mayBeThereAlready;
    if (maySkip && isPublished(plan, job)) return {ExportResult::Outcome::AlreadyPublished};
    ExportResult result = Exporter(plan, job, host).run();
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
}

}  // namespace lens
