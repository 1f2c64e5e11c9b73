#pragma once

#include <QTreeWidget>

#include "core/service/service.h"
#include "ui/bridge/job_runner.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// Exports several steps one after another at the foot of the window, with a line for each.
class ExportQueue : public QWidget {
    Q_OBJECT

public:
    explicit ExportQueue(ServicePtr service);

    /// Each goes below the destination, under its own name.
    void start(const std::vector<RunStep>& steps, const ExportOptions& options, Findings discoveries);
    bool isExporting() const { return exporter_.isBusy(); }
    /// Whether it shows a step that lost its connection, and may still be running.
    bool isOutOfSight() const { return isVisible() && countWith(Status::OutOfSight) > 0; }
    /// In a sentence or two.
    QString costOfStopping() const;
    void cancelAll();

signals:
    void started();
    /// Nothing waits any more.
    void ended();

private:
    enum class Status {
        Waiting,
        Running,
        Exported,
        Skipped,
        Cancelled,
        Failed,
        InTheWay,
        OutOfSight,
        CutOff
    };

    struct Entry {
        RunStep step;
        ExportOptions options;
        Status status = Status::Waiting;
        bool hasWarnings = false;
        QPushButton* button = nullptr;
    };

    void runNext();
    void takeReport(const ExportReport& report, const Findings& before);
    void endForLoss(const Finding& loss);
    void goOnAfterLoss();
    void endCurrent(Status status, const QString& text);
    void setStatus(size_t entry, Status status, const QString& text);
    void pressButtonOf(size_t entry);
    void askToReplace(size_t entry);
    void enqueueAgain(size_t entry);
    void showSummary();
    int64_t countWith(Status status) const;

    ServicePtr service_;
    fs::path destination_;
    Findings discoveries_;
    std::vector<Entry> entries_;
    size_t current_ = 0;
    JobRunner exporter_;
    Notice* summary_ = new Notice;
    QTreeWidget* list_ = new QTreeWidget;
};

}  // namespace lens::ui
