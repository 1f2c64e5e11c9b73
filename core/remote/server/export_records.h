#pragma once

#include <condition_variable>
#include <thread>

#include "core/io/lock_file.h"
#include "core/values/remote_export.h"

namespace lens::remote {

/// A folder in the user's cache, through which any process on any node sees and stops the exports of another.
/// For each ticket it holds a record, a lock that tells whether the export's process lives, and two marks.
class ExportRecords {
public:
    explicit ExportRecords(const fs::path& folder);

    /// Oldest first. Removes what has long been seen.
    std::vector<ExportRecord> unseen() const;
    /// Its record now. If that cannot be had, it throws that the export's fate is unknown.
    ExportRecord follow(const std::string& ticket, bool wantsStop) const;
    void markSeen(const std::string& ticket) const;

private:
    friend class ExportRecorder;

    fs::path fileOf(const std::string& ticket, std::string_view kind) const;
    /// One has failed if its process is gone, or its files are no longer as it left them.
    ExportRecord read(const std::string& ticket) const;
    void removeIfStale(const std::string& ticket) const;

    fs::path folder_;
};

/// Keeps an export's record current for as long as it lives. The export never fails or waits for its sake, so
/// with a full or read-only home there is just no record.
class ExportRecorder {
public:
    ExportRecorder(const ExportRecords& records, RemoteExport request, std::stop_source stop);
    ExportRecorder(const ExportRecorder&) = delete;
    ExportRecorder& operator=(const ExportRecorder&) = delete;
    /// Writes the record a last time.
    ~ExportRecorder();

    void update(const std::function<void(ExportRecord&)>& change);
    void noteSuccess(const ExportReport& report);
    /// Or a cancel.
    void noteFailure(const std::exception& failure);

private:
    void keepCurrent(const std::stop_token& ending);
    void write();

    const ExportRecords& records_;
    std::string ticket_;
    std::stop_source stop_;
    std::optional<LockFile> lock_;
    std::mutex mutex_;
    std::condition_variable_any pause_;
    ExportRecord record_;
    std::jthread writer_;
};

}  // namespace lens::remote
