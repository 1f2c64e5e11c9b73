#pragma once

#include <QDialog>
#include <QPlainTextEdit>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"
#include "ui/export/command_line.h"
#include "ui/export/plan_notice.h"
#include "ui/export/preview_pane.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// The options beside a live preview of the files and names that they give, and the same as a command line.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    ExportDialog(ExportRequest request, QWidget* parent);

    const ExportRequest& request() const { return request_; }
    ExportHabits habits() const { return form_->habits(); }
    /// For what is found while the dialog is open.
    void setDiscoveries(Findings discoveries);

signals:
    /// Of the checkpoint, or of the mean that ends in it.
    void exportWanted(const lens::ExportOptions& options);
    /// Of each ticked step, below the destination.
    void queueWanted(const lens::ExportOptions& options);

private:
    /// For the export of the request's own checkpoint. Throws if there can be none.
    ExportOptions optionsOfCheckpoint() const;
    void askForPreview();
    void showPreview(ArrangedPreview arranged);
    void showFault(const Finding& fault);
    void showCommand(bool replaces);
    void confirm();

    ExportRequest request_;
    ExportOptions options_;  // the form's, as of the preview
    ExportCall call_;        // that the command shows
    OptionsForm* form_;
    PlanNotice* notice_;
    ElidedLabel* purpose_ = new ElidedLabel(LabelStyle::Heading);
    PreviewPane* pane_ = new PreviewPane;
    QPlainTextEdit* command_ = new QPlainTextEdit;
    QPushButton* copyPython_ = new QPushButton(tr("Copy as Python"));
    QPushButton* export_ = new QPushButton(tr("Export"));
    JobRunner previewer_;
};

}  // namespace lens::ui
