#include "ui/models/table_model.h"

#include <QHeaderView>

#include "ui/bridge/strings.h"
#include "ui/widgets/roomy_delegate.h"

namespace lens::ui {

void TableModel::reset(const std::function<size_t()>& change) {
    beginResetModel();
    rows_ = static_cast<int>(change());
    endResetModel();
}

void TableModel::grow(size_t count) {
    if (rows_ > 0) emit dataChanged(index(0, 0), index(rows_ - 1, columnCount() - 1));
    if (static_cast<int>(count) <= rows_) return;
    beginInsertRows({}, rows_, static_cast<int>(count) - 1);
    rows_ = static_cast<int>(count);
    endInsertRows();
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    const bool isKnownRole = role == Qt::DisplayRole || role == Qt::ToolTipRole ||
                             role == Qt::ForegroundRole || role == Qt::TextAlignmentRole;
    if (!index.isValid() || !isKnownRole) return {};
    const Cell cell = cellAt_(index.row(), index.column());
    switch (role) {
        case Qt::ToolTipRole: return asTooltip(cell.text);
        case Qt::ForegroundRole: return cell.color.isValid() ? cell.color : QVariant();
        case Qt::TextAlignmentRole:
            return static_cast<int>((cell.isNumber ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
        default: return cell.text;
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    return orientation == Qt::Horizontal && role == Qt::DisplayRole ? titles_.value(section) : QVariant();
}

QTreeView* tableView(QAbstractItemModel& model, int stretched) {
    auto* view = new QTreeView;
    view->setModel(&model);
    view->setItemDelegate(new RoomyDelegate(view));
    view->setRootIsDecorated(false);
    view->setUniformRowHeights(true);
    view->setAlternatingRowColors(true);

    view->header()->setStretchLastSection(false);
    view->header()->setResizeContentsPrecision(50);
    for (int column = 0; column < model.columnCount(); ++column) {
        view->header()->setSectionResizeMode(
            column, column < stretched ? QHeaderView::Stretch : QHeaderView::ResizeToContents);
    }
    return view;
}

}  // namespace lens::ui
