#pragma once

#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>
#include <QTableView>

#include "ui/bridge/document.h"
#include "ui/tensor/sheet_model.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// A tensor's values as a table, to look up, copy and save. It asks only for the cells on screen.
class ValuesPanel : public QWidget {
    Q_OBJECT

public:
    ValuesPanel();

    /// Nothing clears the table.
    void showTensor(std::optional<ShownTensor> shown);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void layOutPanel();
    void showWindowAround(int64_t row, int64_t column);
    void showSheet();
    void readVisibleCells();
    void goToTypedIndex();
    void copySelection();
    void askToSave(const QString& extension);

    std::optional<ShownTensor> shown_;
    SheetShape shape_;
    SheetModel* model_ = new SheetModel(this);
    QTableView* table_ = new QTableView;
    QLineEdit* index_ = new QLineEdit;
    QSpinBox* sheet_ = new QSpinBox;
    QPushButton* copy_ = new QPushButton(tr("Copy"));
    QPushButton* saveNpy_ = new QPushButton(tr("Save .npy…"));
    QPushButton* saveCsv_ = new QPushButton(tr("Save CSV…"));
    ElidedLabel* status_ = new ElidedLabel(LabelStyle::Muted);
    JobRunner reader_;
    JobRunner copier_;
    JobRunner saver_;
    ProgressStrip* progress_ = new ProgressStrip(saver_);
};

}  // namespace lens::ui
