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

    void start(const OpenCheckpointPtr& checkpoint, const ExportOptions& options,
               const Findings& discoveries);
    bool isExporting() const { return exporter_.isBusy(); }
    /// In a sentence or two.
    QString costOfStopping() const;
    void cancel() { exporter_.cancel(); }

signals:
    void started();
    /// However it ended.
    void ended();
    void exported(lens::CheckpointId checkpoint, const lens::ExportReport& report);

private:
    void showReport(const ExportReport& report, const Findings& discoveries);
    void showEnd(Notice::Tone tone, const QString& headline, const QString& message);

    ExportOptions options_;
    double fractionDone_ = 0;
    JobRunner exporter_;
    ElidedLabel* route_ = new ElidedLabel(LabelStyle::Muted);
    ProgressStrip* progress_ = new ProgressStrip(exporter_);
    Notice* outcome_ = new Notice;
};

}  // namespace lens::ui
