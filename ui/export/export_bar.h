#pragma once

#include "core/remote/remote.h"
#include "ui/bridge/document.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// Runs an export at the foot of the window, and then says how it ended.
class ExportBar : public QWidget {
    Q_OBJECT

public:
    ExportBar();

    void start(const OpenCheckpointPtr& checkpoint, const ExportOptions& options,
               const Findings& discoveries);
    /// One that an earlier connection started, and that may have ended since.
    void follow(const RouterPtr& router, const RemoteExport& unseen);
    bool isExporting() const { return exporter_.isBusy(); }
    bool outlivesWindow() const;
    /// Whether it shows an export that lost its connection, and may still be running.
    bool isOutOfSight() const { return isOutOfSight_ && isVisible(); }
    void showNotFound();
    /// In a sentence or two.
    QString costOfStopping() const;
    void cancel() { exporter_.cancel(); }

signals:
    void started();
    /// However it ended.
    void ended();
    void exported(lens::CheckpointId checkpoint, const lens::ExportReport& report);
    void dismissed();
    void reconnectWanted(const lens::SaveAddress& source);

private:
    void run(std::function<ExportReport(Job&)> work, std::optional<CheckpointId> checkpoint = {});
    void resume();
    void showReport(const ExportReport& report);
    void showFailure(const Finding& fault);
    /// None for no text.
    void addCopyButton(const QString& title, const std::string& text);
    void addDismissButton();

    ServicePtr service_;
    SaveAddress source_;
    ExportOptions options_;
    Findings discoveries_;
    bool isOutOfSight_ = false;
    bool wasBegunEarlier_ = false;
    double fractionDone_ = 0;
    JobRunner exporter_;
    ElidedLabel* route_ = new ElidedLabel(LabelStyle::Muted);
    ProgressStrip* progress_ = new ProgressStrip(exporter_);
    Notice* outcome_ = new Notice;
};

}  // namespace lens::ui
