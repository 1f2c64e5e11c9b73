#pragma once

#include <QAction>
#include <QHeaderView>
#include <QTreeView>

#include "ui/models/tensor_tree.h"

namespace lens::ui {

/// Which of the tree's columns are shown, how wide, and by which it is sorted. There is room for only a few.
class TreeColumns {
public:
    /// The view must have its model.
    explicit TreeColumns(QTreeView& view);

    /// One for each column but the name's, in their order.
    QList<QAction*> toggles() const { return view_.header()->actions(); }
    /// With -1, back to the model's own order.
    void sortBy(int column);
    /// Shows that measure's column in place of the one that was followed before.
    void followMeasure(Measure measure);
    void suit(Grouping grouping);
    void fitWidths();

private:
    void setShown(int column, bool isShown) { toggles()[column - kMarks]->setChecked(isShown); }

    QTreeView& view_;
    int followed_ = kFirstMeasure;
};

}  // namespace lens::ui
