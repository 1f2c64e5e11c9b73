#pragma once

#include <QDialog>
#include <QPlainTextEdit>
#include <QTabWidget>

#include "core/export/plan.h"
#include "ui/bridge/job_runner.h"
#include "ui/export/export_form.h"
#include "ui/models/table_model.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

using ExportPlanPtr = std::shared_ptr<ExportPlan>;

/// The options beside a live preview of the files and names that they give, and the same as a command line.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    ExportDialog(CheckpointPtr checkpoint, OpenOptions open, std::vector<std::string> selection,
                 const QString& destination, QWidget* parent);

signals:
    void exportWanted(const lens::ui::ExportPlanPtr& plan);

private:
    struct Preview {
        ExportPlanPtr plan;
        std::vector<ExportPlan::File> files;
        std::vector<std::pair<const std::string*, const TensorHeader*>> names;
        std::vector<std::string> replaced;
    };

    static Preview previewOf(CheckpointPtr checkpoint, ExportOptions options, Job& job);
    void replan();
    void showPreview(Preview preview);
    void showFault(const QString& fault);
    void confirm();

    CheckpointPtr checkpoint_;
    OpenOptions open_;
    Preview preview_;
    ExportForm* form_;
    std::unique_ptr<TableModel> files_;
    std::unique_ptr<TableModel> names_;
    QLabel* total_;
    Notice* notice_ = new Notice;
    QPlainTextEdit* command_ = new QPlainTextEdit;
    QPushButton* export_ = new QPushButton(tr("Export"));
    JobRunner planner_;
};

}  // namespace lens::ui
