#pragma once

#include <QElapsedTimer>
#include <QTimer>

#include "core/service/open_checkpoint.h"
#include "ui/bridge/job_runner.h"

namespace lens::ui {

using HistoryPtr = std::shared_ptr<const History>;

/// Follows the run of the open checkpoint: lists its steps again and again, samples the new ones, and reads
/// them whole if that is cheap or wanted. It starts nothing while no page shows it.
class RunWatch : public QObject {
    Q_OBJECT

public:
    RunWatch();

    void follow(const OpenCheckpointPtr& checkpoint);
    /// Where else exports may lie.
    void setExportFolders(const QStringList& folders);
    void setShown(bool isShown);
    /// Lists the steps now.
    void refresh();
    void readAllWeights();

    /// Null until the steps were listed.
    const HistoryPtr& history() const { return history_; }
    /// Why they cannot be; empty if they can.
    const QString& fault() const { return fault_; }
    int64_t weightBytes() const;
    bool isReadingAll() const { return reader_.isBusy() && effort_ == Overview::Effort::Exact; }
    JobRunner& reader() { return reader_; }

signals:
    void changed();
    void readingBegan();
    void stepVanished(const std::filesystem::path& root);

private:
    void forget();
    void takeListing(Run run);
    void read(Overview::Effort effort);
    void takeHistory(const History& history);
    void readOn();
    void pollLater();

    ServicePtr service_;
    std::optional<RunLocation> location_;
    std::vector<fs::path> exportFolders_;
    HistoryPtr history_;
    QString fault_;

    bool isShown_ = false;
    bool hasUnreadChanges_ = false;
    std::optional<bool> wantsAll_;  // unless the user has said, it depends on the size
    Overview::Effort effort_ = Overview::Effort::Quick;
    int reading_ = 0;  // counts them, so that a late report of an earlier one is dropped

    QTimer poll_;
    QElapsedTimer listingTime_;
    JobRunner lister_;
    JobRunner reader_;
};

}  // namespace lens::ui
