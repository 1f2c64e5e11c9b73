#pragma once

#include "ui/bridge/document.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// Runs an export at the foot of the window, and then says how it ended.
class ExportBar : public QWidget {
    Q_OBJECT

public:
    ExportBar();

    void start(const OpenCheckpointPtr& checkpoint, const ExportOptions& options);
    bool isExporting() const { return exporter_.isBusy(); }
    void cancel() { exporter_.cancel(); }

signals:
    void started();
    /// However it ended.
    void ended();
    void exported(lens::CheckpointId checkpoint, const lens::ExportReport& report);

private:
    void showReport(const ExportReport& report);

    void showEnd(Notice::Tone tone, const QString& headline, const QString& message);

    JobRunner exporter_;

    ProgressStrip* progress_ = new ProgressStrip(exporter_);
    Notice* outcome_ = new Notice;
};

}  // namespace lens::ui
