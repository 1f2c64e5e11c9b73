#pragma once

#include <QSortFilterProxyModel>

#include "ui/models/table_model.h"
#include "ui/pages/pair_view.h"
#include "ui/plots/layer_chart.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// The open checkpoint against another step or an export.
class ComparePage : public QWidget {
public:
    ComparePage();

    void compare(OpenCheckpointPtr first, const fs::path& other);
    void clear();

private:
    TableModel::Cell cellAt(int row, int column) const;
    void showDiff(Diff diff);
    void setDiff(Diff diff);
    void showRow(const QModelIndex& sorted);

    OpenCheckpointPtr first_;
    OpenCheckpointPtr second_;
    Diff diff_;
    JobRunner comparer_;
    ProgressStrip* progress_ = new ProgressStrip(comparer_);
    Notice* summary_ = new Notice;
    std::unique_ptr<TableModel> model_;
    QSortFilterProxyModel* sorted_ = new QSortFilterProxyModel(this);
    QTreeView* table_ = nullptr;
    LayerChart* chart_ = new LayerChart;
    PairView* pictures_ = new PairView;
};

}  // namespace lens::ui
