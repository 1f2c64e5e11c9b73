#pragma once

#include <QLineEdit>
#include <QPushButton>

#include "ui/export/export_request.h"
#include "ui/run/steps_model.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// A run's steps as a table: which to export, and what deleting them would cost. It deletes nothing.
class StepsPage : public QWidget {
    Q_OBJECT

public:
    explicit StepsPage(RunWatch& watch);

    void showStep(size_t step);
    /// False while another export runs.
    void allowExport(bool isAllowed);

signals:
    void stepWanted(const lens::SaveAddress& save);
    void exportWanted(const lens::ui::TickedSteps& steps);
    /// To look for exports in.
    void folderWanted();

private:
    void layOutSteps();
    QMenu* menuOfTicks();
    void showHistory();
    void showCurrentStep();
    void showCostOfTicked();
    TickedSteps tickedSteps() const;

    RunWatch& watch_;
    bool isExportAllowed_ = true;
    StepsModel* model_ = new StepsModel(this);
    QTreeView* table_;
    ElidedLabel* totals_ = new ElidedLabel;
    QPushButton* export_ = new QPushButton;
    Notice* details_ = new Notice;
    Notice* cost_ = new Notice;
    QWidget* deletion_ = new QWidget;
    QLineEdit* command_ = new QLineEdit;
};

}  // namespace lens::ui
