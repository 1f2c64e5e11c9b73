#include "core/export/exporter.h"

#include <algorithm>
#include <unordered_set>

#include "core/analysis/checksums.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "core/export/fingerprint.h"
#include "core/export/prover.h"
#include "core/export/shard_writer.h"
#include "core/export/staging.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/model/derived.h"

namespace lens {
namespace {

/// Task i of n writes shards i, i + n and so on.
std::vector<const Shard*> ownShardsOf(const ExportPlan& plan) {
    const Task task = plan.options.task.value_or(Task{});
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
          staging_(plan, job, host),
          own_(ownShardsOf(plan)) {}

    ExportResult run() {
        staging_.enter();
        prover_.emplace(*plan_.inputs.checkpoint, plan_.evidence, options_, job_);
        writer_.emplace(*prover_, options_.overflow, job_);
        result_.outcome = ExportResult::Outcome::LeftToOtherTasks;
        if (takeUp(/*mayBegin=*/!options_.task) || takeUpUnlessPublished()) {
            runPreflight();
            writeShards();
            publishIfComplete();
        }
        const std::set<std::string>& overflowed = writer_->overflowed();
        append(result_.findings, prover_->warnings());
        if (!overflowed.empty()) {
            const std::string message =
                fmt::format("Values too large for {} became Inf.", nameOf(options_.dtype));
            result_.findings.push_back({Code::Overflow, message, {}, {overflowed.begin(), overflowed.end()}});
        }
        return std::move(result_);
    }

private:
    /// Takes up the export that has begun here, or begins one if it may. False if it did neither.
    bool takeUp(bool mayBegin) {
        const std::string fingerprint = fingerprintOf(plan_);
        const auto turn = staging_.takeTurn();
        const std::string begun = staging_.begunPlan();
        const bool isKept = isKeptPlan(begun);
        if (!isKept && !mayBegin) return false;

        const bool continues = isKept && (begun == fingerprint || begun == firstVersionFingerprintOf(plan_));
        if (isKept && !continues && options_.task) refuseOtherTasksExport();
        requireConsent(plan_, namesToReplace(plan_));
        if (isKept && !continues && options_.resume) {
            result_.findings.emplace_back(
                Code::NotResumed,
                "The inputs, options or arithmetic have changed, so the export started over.");
        }
        if (!continues) {
            staging_.begin(fingerprint);
        } else if (begun != fingerprint) {
            dropShardsOfOtherArithmetic();
            staging_.record(fingerprint);
        }
        claimUnfinishedShards();
        return true;
    }

    /// For a state that does not say how it merged: keeps the shards that would come out the same now.
    void dropShardsOfOtherArithmetic() {
        if (options_.lora != LoraMode::Merge) return;
        std::vector<const Shard*> finished;
        for (const Shard& shard : plan_.shards) {
            if (staging_.isFinished(shard)) finished.push_back(&shard);
        }
        job_.beginPhase("Comparing the kept shards", bytesOf(finished));
        for (const Shard* shard : finished) {
            const fs::path path = staging_.finishedPath(shard->name);
            if (writer_->rehearse(*shard) == crcOfFile(path, job_)) continue;
            if (options_.task) refuseOtherTasksExport();  // its task has ended, so none would write it again
            removeTree(path);
        }
    }

    [[noreturn]] void refuseOtherTasksExport() const {
        throw Error(Code::OtherExport,
                    "Another task, or an earlier run, began an export to {} with other options, inputs or "
                    "arithmetic. Give every task the same program and command; to start over, remove {}.",
                    folder_.string(), staging_.folder().string())
            .inFile(staging_.folder());
    }

    void claimUnfinishedShards() {
        int64_t bytes = 0;
        for (const SideFile& file : plan_.sideFiles) bytes += file.bytes;
        for (const Shard* shard : own_) {
            if (staging_.isFinished(*shard) || !staging_.claim(*shard)) continue;
            removeTree(staging_.workPath(*shard));  // a killed run's, whose space is needed
            unfinished_.push_back(shard);
            bytes += shard->layout.fileBytes;
        }
        result_.shardsKept = std::ssize(own_) - std::ssize(unfinished_);
        requireFreeSpace(folder_, bytes);
    }

    /// A task that starts late may find that the others have finished without it.
    bool takeUpUnlessPublished() {
        if (own_.empty()) return false;
        if (!isPublished()) return takeUp(/*mayBegin=*/true);
        result_.outcome = ExportResult::Outcome::AlreadyPublished;
        return false;
    }

    /// Compares this task's shards in full, and a sample of every other tensor.
    bool isPublished() {
        for (const auto& [name, bytes] : plan_.contents().files) {
            const auto identity = FileIdentity::of(folder_ / name);
            if (!identity || identity->bytes != bytes) return false;
        }
        for (const SideFile& file : plan_.sideFiles) {
            if (readWholeFile(folder_ / file.name) != contentOf(file)) return false;
        }
        for (const Shard& shard : plan_.shards) {
            const InputFile file(folder_ / shard.name);
            for (size_t i = 0; i < shard.entries.size(); ++i) {
                const Item& item = shard.entries[i].item;
                const std::string sample = sampleOf(*item.source, item.dtype());
                const std::string start = file.read(shard.layout.dataOffsets[i], std::ssize(sample) / 3);
                if (!sample.starts_with(start)) return false;
            }
        }
        job_.beginPhase("Comparing with the existing export", bytesOf(own_));
        return std::ranges::all_of(own_, [&](const Shard* shard) {
            return writer_->rehearse(*shard) == crcOfFile(folder_ / shard->name, job_);
        });
    }

    /// Reads what must be read before the unfinished shards can be trusted.
    void runPreflight() {
        std::vector<const Item*> items;
        for (const Shard* shard : unfinished_) {
            for (const ShardEntry& entry : shard->entries) items.push_back(&entry.item);
        }
        prover_->proveFirst(items);
    }

    void writeShards() {
        job_.beginPhase("Exporting", bytesOf(unfinished_) * (options_.verify ? 2 : 1));
        for (const Shard* shard : unfinished_) {
            const size_t index = shard - plan_.shards.data();

            const std::string which =
                plan_.shards.size() > 1 ? fmt::format(" shard {} of {}", index + 1, plan_.shards.size()) : "";
            job_.setActivity("Exporting" + which);
            const fs::path path = staging_.workPath(*shard);
            const uint32_t crc = writer_->write(*shard, path, staging_.durability());
            if (options_.verify) {
                job_.setActivity("Reading back" + which);
                dropFromCache(path);
                if (crcOfFile(path, job_) != crc) {
                    throw Error(Code::ReadBack,
                                "{} did not read back as it was written: the disk or the memory is faulty. "
                                "Try another disk.",
                                (folder_ / shard->name).string());
                }
            }
            if (options_.resume || options_.task) plan_.inputs.verifyUnchanged();
            movePath(path, staging_.finishedPath(shard->name));
            ++result_.shardsWritten;
        }
    }

    void publishIfComplete() {
        const auto turn = staging_.takeTurn();
        if (options_.task && staging_.begunPlan().empty()) {
            result_.outcome = ExportResult::Outcome::AlreadyPublished;
            return;
        }
        if (!std::ranges::all_of(plan_.shards,
                                 [&](const Shard& shard) { return staging_.isFinished(shard); })) {
            if (options_.task) return;
            throw Error(Code::OtherExport, "Shards vanished from {} during the export. Run it again.",
                        staging_.folder().string());
        }
        for (const SideFile& file : plan_.sideFiles) {
            const fs::path path = staging_.finishedPath(file.name);
            makeFolder(path.parent_path());
            writeWholeFile(path, contentOf(file), staging_.durability());
        }
        plan_.inputs.verifyUnchanged();
        prover_->settleChecksums();
        result_.proofs = plan_.evidence.proofs(options_.verify, prover_->failed());
        result_.replaced = namesToReplace(plan_);
        requireConsent(plan_, result_.replaced);
        append(result_.findings, findRivals(plan_));
        job_.throwIfCancelled();  // the last chance
        staging_.publish(result_.replaced);
        result_.outcome = ExportResult::Outcome::Published;
    }

    static std::string contentOf(const SideFile& file) {
        return file.copyOf.empty() ? file.content : readWholeFile(file.copyOf);
    }

    static int64_t bytesOf(const std::vector<const Shard*>& shards) {
        int64_t bytes = 0;
        for (const Shard* shard : shards) bytes += shard->dataBytes();
        return bytes;
    }

    const ExportPlan& plan_;
    const ExportOptions& options_;
    const fs::path& folder_;
    Job& job_;
    Staging staging_;
    std::optional<Prover> prover_;
    std::optional<ShardWriter> writer_;
    std::vector<const Shard*> own_;
    std::vector<const Shard*> unfinished_;
    ExportResult result_;
};

}  // namespace

ExportResult runExport(const ExportPlan& plan, Job& job, const Host& host) {
    const auto start = std::chrono::steady_clock::now();
    namesToReplace(plan);  // refuses a hopeless destination before anything is created
    ExportResult result = Exporter(plan, job, host).run();
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
}

}  // namespace lens
