#include "core/export/exporter.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "core/export/fingerprint.h"
#include "core/export/preflight.h"
#include "core/export/shard_writer.h"
#include "core/export/staging.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/model/derived.h"

namespace lens {
namespace {

class Exporter {
public:
    Exporter(const ExportPlan& plan, Job& job)
        : plan_(plan),
          options_(plan.options),
          job_(job),
          fingerprint_(fingerprintOf(plan)),
          staging_(plan, job),
          writer_(plan, job) {
        const Task task = options_.task.value_or(Task{});
        for (int64_t index = task.index; index < std::ssize(plan.shards); index += task.count)
            own_.push_back(&plan.shards[index]);
    }

    ExportResult run() {
        result_.outcome = ExportResult::Outcome::LeftToOtherTasks;
        if (join(!options_.task) || joinUnlessPublished()) {
            writeShards();
            publishIfComplete();
        }
        if (const auto& names = writer_.overflowed(); !names.empty()) {
            result_.findings.push_back(
                {Severity::Warning,
                 "overflow",
                 fmt::format("Values too large for {} became Inf.", nameOf(options_.dtype)),
                 {},
                 {names.begin(), names.end()}});
        }
        return std::move(result_);
    }

private:
    /// Takes up the export that has begun here, or begins one. False if there is none and it may not begin
    /// one.
    bool join(bool mayBegin) {
        const auto turn = staging_.takeTurn();
        const std::string begun = staging_.begunPlan();
        const bool isKept = isKeptPlan(begun);
        if (!isKept && !mayBegin) return false;
        if (isKept && begun != fingerprint_ && options_.task) {
            throw Error("Another task, or an earlier run, began an export to {} with other options or "
                        "inputs. Give every task "
                        "the same command; to start over, remove {}.",
                        plan_.folder.string(), staging_.folder().string());
        }
        requireConsent(plan_, namesToReplace(plan_));
        const bool continues = isKept && begun == fingerprint_;
        if (isKept && !continues && options_.resume) {
            result_.findings.push_back({Severity::Note, "not-resumed",
                                        "The inputs or options have changed, so the export started over."});
        }
        if (!continues) staging_.begin(fingerprint_);

        int64_t bytes = 0;
        for (const SideFile& file : plan_.sideFiles) bytes += file.bytes;
        for (const Shard* shard : own_) {
            if (staging_.isFinished(*shard) || !staging_.claim(*shard)) continue;
            removeTree(staging_.workPath(*shard));  // a killed run's, whose space is needed
            unfinished_.push_back(shard);
            bytes += shard->layout.fileBytes;
        }
        result_.shardsKept = std::ssize(own_) - std::ssize(unfinished_);
        requireFreeSpace(plan_.folder, bytes);
        return true;
    }

    /// A task that starts late may find that the others have finished without it.
    bool joinUnlessPublished() {
        if (own_.empty()) return false;
        if (!isPublished()) return join(true);
        result_.outcome = ExportResult::Outcome::AlreadyPublished;
        return false;
    }

    /// Compares this task's shards in full, and a sample of every other tensor.
    bool isPublished() {
        for (const auto& [name, bytes] : plan_.files()) {
            const auto identity = FileIdentity::of(plan_.folder / name);
            if (!identity || identity->bytes != bytes) return false;
        }
        for (const SideFile& file : plan_.sideFiles) {
            if (readWholeFile(plan_.folder / file.name) != contentOf(file)) return false;
        }
        for (const Shard& shard : plan_.shards) {
            const InputFile file(plan_.folder / shard.name);
            for (size_t i = 0; i < shard.items.size(); ++i) {
                const std::string sample = sampleOf(*shard.items[i].source, shard.headers[i].dtype);
                if (!sample.starts_with(file.read(shard.layout.dataOffsets[i], std::ssize(sample) / 3)))
                    return false;
            }
        }
        job_.beginPhase("Comparing with the existing export", bytesOf(own_));
        return std::ranges::all_of(
            own_, [&](const Shard* shard) { return writer_.matches(*shard, plan_.folder / shard->name); });
    }

    void writeShards() {
        runPreflight(plan_, unfinished_, job_, result_.findings);
        job_.beginPhase("Exporting", bytesOf(unfinished_) * (options_.verify ? 2 : 1));
        for (const Shard* shard : unfinished_) {
            const size_t index = shard - plan_.shards.data();

            const std::string which =
                plan_.shards.size() > 1 ? fmt::format(" shard {} of {}", index + 1, plan_.shards.size()) : "";
            job_.setActivity("Exporting" + which);
            const fs::path path = staging_.workPath(*shard);
            writer_.write(*shard, path, staging_.durability());
            if (options_.verify) {
                job_.setActivity("Reading back" + which);
                dropFromCache(path);
                if (!writer_.matches(*shard, path)) {
                    throw Error("{} did not read back as it was written: the disk or the memory is faulty. "
                                "Try another disk.",
                                (plan_.folder / shard->name).string());
                }
            }
            if (options_.resume || options_.task) verifyInputsUnchanged();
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
            throw Error("Shards vanished from {} during the export. Run it again.",
                        staging_.folder().string());
        }
        for (const SideFile& file : plan_.sideFiles) {
            const fs::path path = staging_.finishedPath(file.name);
            makeFolder(path.parent_path());
            writeWholeFile(path, contentOf(file), staging_.durability());
        }
        verifyInputsUnchanged();
        result_.replaced = namesToReplace(plan_);
        requireConsent(plan_, result_.replaced);
        for (Finding& rival : findRivals(plan_)) result_.findings.push_back(std::move(rival));
        job_.throwIfCancelled();  // the last chance
        staging_.publish(result_.replaced);
        result_.outcome = ExportResult::Outcome::Published;
    }

    void verifyInputsUnchanged() const {
        for (const InputFilePtr& input : plan_.inputs()) input->verifyUnchanged();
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
    Job& job_;
    std::string fingerprint_;
    Staging staging_;
    ShardWriter writer_;
    std::vector<const Shard*> own_;
    std::vector<const Shard*> unfinished_;
    ExportResult result_;
};

}  // namespace

ExportResult runExport(const ExportPlan& plan, Job& job) {
    const auto start = std::chrono::steady_clock::now();
    namesToReplace(plan);  // refuses a hopeless destination before anything is created
    ExportResult result = Exporter(plan, job).run();
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
}

}  // namespace lens
