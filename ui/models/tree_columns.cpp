#include "ui/models/tree_columns.h"

namespace lens::ui {

TreeColumns::TreeColumns(QTreeView& view) : view_(view) {
    QHeaderView& header = *view.header();
    header.setStretchLastSection(false);
    header.setSectionResizeMode(kName, QHeaderView::Stretch);
    header.setResizeContentsPrecision(200);
    header.setSectionsClickable(true);
    header.setSortIndicator(-1, Qt::AscendingOrder);
    header.setSortIndicatorClearable(true);
    header.setMinimumSectionSize(44);
    header.setContextMenuPolicy(Qt::ActionsContextMenu);
    for (int column = kMarks; column < kTreeColumnCount; ++column) {
        QAction* toggle = header.addAction(view.model()->headerData(column, Qt::Horizontal).toString());
        toggle->setCheckable(true);
        toggle->setChecked(true);
        QObject::connect(toggle, &QAction::toggled, &view, [this, column](bool isShown) {
            view_.setColumnHidden(column, !isShown);
            fitWidths();
        });
        toggle->setChecked(column <= followed_ && column != kDType && column != kSize);
    }
}

void TreeColumns::sortBy(int column) {
    if (column > kName) setShown(column, true);
    const bool isMostFirst = column >= kElements || column == kMarks;
    view_.header()->setSortIndicator(column, isMostFirst ? Qt::DescendingOrder : Qt::AscendingOrder);
}

void TreeColumns::followMeasure(Measure measure) {
    setShown(followed_, false);
    followed_ = kFirstMeasure + static_cast<int>(measure);
    setShown(followed_, true);
}

/// Files have a size, and no measures.
void TreeColumns::suit(Grouping grouping) {
    setShown(kSize, grouping == Grouping::Files);
    setShown(followed_, grouping != Grouping::Files);
}

void TreeColumns::fitWidths() {
    for (int column = kMarks; column < kTreeColumnCount; ++column) {
        if (!view_.isColumnHidden(column)) view_.resizeColumnToContents(column);
    }
}

}  // namespace lens::ui
