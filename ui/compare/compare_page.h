#pragma once

#include "ui/compare/pair_view.h"
#include "ui/compare/step_comparison.h"
#include "ui/models/table_model.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// The open checkpoint against another step or an export.
class ComparePage : public QWidget {
    Q_OBJECT

public:
    ComparePage();

    /// Starts on the tensor that changed most.
    void compare(DocumentPtr document, const fs::path& other);
    /// The same, but it stays on its tensor.
    void follow(DocumentPtr document, const fs::path& other);
    void compareLayer(const ServicePtr& service, const LayerQuestion& question);
    void clear();
    /// Empty unless the open checkpoint is compared.
    const fs::path& otherPath() const { return otherPath_; }
    void setFilter(const QString& filter);
    /// If it is among the rows.
    void select(const std::string& name);

signals:
    /// Null when there is none.
    void comparisonChanged(const lens::ui::StepComparisonPtr& comparison);
    void tensorChosen(const std::string& name);

protected:
    void showEvent(QShowEvent* event) override;

private:
    TableModel::Cell cellAt(int row, int column) const;
    void compareAgain(bool swapsSides, const TensorScope& scope);
    void showComparison(StepComparisonPtr comparison);
    void arrange();
    void showSummary();
    void showPictures();
    void showRows(ComparisonRows rows);
    void showRow(const QModelIndex& current);
    const TensorDiff& tensorAt(int row) const { return comparison_->diff.tensors[rows_.tensors[row]]; }

    fs::path otherPath_;
    StepComparisonPtr comparison_;
    ComparisonRows rows_;
    QString filter_;
    std::string currentName_;
    bool isFollowing_ = false;  // the current row is being set, and not by the user
    JobRunner comparer_;
    JobRunner arranger_;
    ProgressStrip* progress_ = new ProgressStrip(comparer_);
    Notice* summary_ = new Notice;
    std::unique_ptr<TableModel> model_;
    QTreeView* table_ = nullptr;
    BarPlot* chart_ = new BarPlot;
    PairView* pictures_ = new PairView;
};

}  // namespace lens::ui
