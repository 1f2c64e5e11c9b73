#include "core/remote/server/export_records.h"

#include "core/base/crc.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/input_file.h"
#include "core/io/output_file.h"
#include "core/io/text_file.h"
#include "core/remote/wire/codec.h"

namespace lens::remote {
namespace {

constexpr int kRecordsVersion = 2;

bool isAlive(const fs::path& lockFile) {
    LockFile lock(lockFile);
    return lock && !lock.tryLock(0, LockFile::Mode::Shared);
}

/// Changes with any of its files. Zero for a task that left the publishing to others.
uint64_t stampOf(const ExportReport& report) {
    if (report.result.outcome == ExportResult::Outcome::LeftToOtherTasks) return 0;
    uint64_t stamp = 0;
    for (const ExportContents::File& listed : report.contents.files) {
        const FileIdentity file =
            FileIdentity::of(report.contents.folder / listed.name).value_or(FileIdentity());
        stamp = digestOf(fmt::format("{} {}", file.bytes, file.modifiedNs), stamp);
    }
    return stamp;
}

ExportRecord asVanished(ExportRecord record, const std::string& how) {
    const fs::path& destination = record.request.options.destination;
    record.state = ExportRecord::State::Failed;
    record.report.reset();
    record.failure.emplace(Code::ExportVanished,
                           fmt::format("The export to {} {}. Export again before you delete anything.",
                                       destination.string(), how),
                           destination);
    return record;
}

}  // namespace

ExportRecords::ExportRecords(const fs::path& folder)
    : folder_(folder / fmt::format("v{}", kRecordsVersion)) {}

fs::path ExportRecords::fileOf(const std::string& ticket, std::string_view kind) const {
    if (!isPlainName(ticket)) throw Malformed("'{}' is no ticket", ticket);
    return folder_ / fmt::format("{}.{}", ticket, kind);
}

std::vector<ExportRecord> ExportRecords::unseen() const {
    std::multimap<int64_t, ExportRecord> byStart;
    for (const fs::path name : listFolder(folder_)) {
        if (name.extension() != ".lock") continue;
        const std::string ticket = name.stem();
        try {
            removeIfStale(ticket);
            if (const auto lock = FileIdentity::of(folder_ / name);
                lock && !nameExists(fileOf(ticket, "seen")))
                byStart.emplace(lock->modifiedNs, read(ticket));
        } catch (const Error&) {
            continue;  // of another release, or not written yet
        }
    }
    std::vector<ExportRecord> records;
    for (auto& [start, record] : byStart) records.push_back(std::move(record));
    return records;
}

/// A seen one stays a while for others who follow it.
void ExportRecords::removeIfStale(const std::string& ticket) const {
    const auto isOlderThan = [&](std::string_view kind, std::chrono::hours age) {
        std::error_code isAbsent;
        const fs::file_time_type time = fs::last_write_time(fileOf(ticket, kind), isAbsent);
        return !isAbsent && fs::file_time_type::clock::now() - time > age;
    };
    if (!isOlderThan("seen", std::chrono::hours(1)) && !isOlderThan("lock", std::chrono::days(90))) return;
    for (const std::string_view kind : {"record", "stop", "seen", "lock"}) removeTree(fileOf(ticket, kind));
}

ExportRecord ExportRecords::read(const std::string& ticket) const {
    const bool wasAlive = isAlive(fileOf(ticket, "lock"));  // first, as it writes its outcome and then ends
    auto record = Codec().decode<ExportRecord>(readWholeFile(fileOf(ticket, "record")));
    if (record.report && stampOf(*record.report) != record.stamp)
        return asVanished(record, "finished, but its files have since been moved, changed or deleted");
    if (wasAlive || record.state != ExportRecord::State::Running) return record;
    return asVanished(
        record,
        fmt::format("ended at {} % without saying how: its process was killed, or its job ran out of time",
                    static_cast<int>(100 * record.progress.fraction())));
}

void ExportRecords::markSeen(const std::string& ticket) const {
    if (nameExists(fileOf(ticket, "lock"))) writeWholeFile(fileOf(ticket, "seen"), "", Durability::Cached);
}

ExportRecord ExportRecords::follow(const std::string& ticket, bool wantsStop) const {
    constexpr int kAttempts = 10;  // over NFS, a read fails if another node has just replaced the file
    for (int attempt = 1;; ++attempt) {
        try {
            if (wantsStop) writeWholeFile(fileOf(ticket, "stop"), "", Durability::Cached);
            return read(ticket);
        } catch (const Error& error) {
            if (attempt == kAttempts) {
                throw Error(Code::ExportVanished,
                            "The export can no longer be followed or stopped, and may still be running. "
                            "Export again before you delete anything.")
                    .withLines(printable(error.what()));
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        }
    }
}

ExportRecorder::ExportRecorder(const ExportRecords& records, RemoteExport request, std::stop_source stop)
    : records_(records), ticket_(request.ticket), stop_(std::move(stop)), record_{std::move(request)} {
    try {
        fs::create_directories(records_.folder_);
        lock_.emplace(records_.fileOf(ticket_, "lock"));
        if (*lock_ && lock_->tryLock(0, LockFile::Mode::Exclusive))
            writer_ = std::jthread([this](const std::stop_token& ending) { keepCurrent(ending); });
    } catch (const std::exception&) {
        lock_.reset();
    }
}

ExportRecorder::~ExportRecorder() {
    if (!writer_.joinable()) return;
    writer_ = {};
    write();
}

void ExportRecorder::update(const std::function<void(ExportRecord&)>& change) {
    const std::scoped_lock lock(mutex_);
    change(record_);
}

void ExportRecorder::noteSuccess(const ExportReport& report) {
    update([&report](ExportRecord& record) {
        record.state = ExportRecord::State::Done;
        record.report = report;
    });
}

void ExportRecorder::noteFailure(const std::exception& failure) {
    const bool isCancel = dynamic_cast<const Cancelled*>(&failure) != nullptr;
    update([&](ExportRecord& record) {
        record.state = isCancel ? ExportRecord::State::Cancelled : ExportRecord::State::Failed;
        if (!isCancel) record.failure = findingOf(failure);
    });
}

void ExportRecorder::keepCurrent(const std::stop_token& ending) {
    constexpr std::chrono::milliseconds kBetweenWrites(500);
    while (!ending.stop_requested()) {
        write();
        if (isFile(records_.fileOf(ticket_, "stop"))) stop_.request_stop();
        std::unique_lock lock(mutex_);
        pause_.wait_for(lock, ending, kBetweenWrites, [] { return false; });
    }
}

void ExportRecorder::write() {
    try {
        ExportRecord copy;
        update([&copy](const ExportRecord& record) { copy = record; });
        if (copy.report) copy.stamp = stampOf(*copy.report);
        const std::string bytes = Codec().encode(copy);
        replaceFile(records_.fileOf(ticket_, "record"), [&bytes](const Append& append) { append(bytes); });
    } catch (const std::exception&) {
        return;  // the next try may find room
    }
}

}  // namespace lens::remote
