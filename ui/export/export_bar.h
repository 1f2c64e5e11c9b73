#pragma once

#include <map>

#include "core/export/exporter.h"
#include "ui/export/export_dialog.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// Runs an export at the foot of the window, and then says how it ended.
class ExportBar : public QWidget {
    Q_OBJECT

public:
    using TieFates = std::map<std::string, std::string>;

    ExportBar();

    void start(const ExportPlanPtr& plan);
    bool isExporting() const { return exporter_.isBusy(); }
    void cancel() { exporter_.cancel(); }

signals:
    void started();
    /// However it ended.
    void ended();
    void tiesExamined(const lens::CheckpointPtr& checkpoint, const lens::ui::ExportBar::TieFates& fates);

private:
    void showResult(const ExportPlanPtr& plan, const ExportResult& result);
    void showEnd(Notice::Tone tone, const QString& headline, const QString& message);

    JobRunner exporter_;
    JobRunner examiner_;
    ProgressStrip* progress_ = new ProgressStrip(exporter_);
    Notice* outcome_ = new Notice;
};

}  // namespace lens::ui
