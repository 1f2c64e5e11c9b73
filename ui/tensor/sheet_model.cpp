#include "ui/tensor/sheet_model.h"

#include "ui/bridge/strings.h"

namespace lens::ui {

void SheetModel::setWindow(const Region& window) {
    beginResetModel();
    window_ = window;
    block_ = {};
    endResetModel();
}

void SheetModel::setBlock(const Region& block, std::vector<std::string> texts) {
    block_ = block;
    texts_ = std::move(texts);
    if (texts_.empty()) return;
    const QModelIndex first = index(static_cast<int>(block.rows.first - window_.rows.first),
                                    static_cast<int>(block.columns.first - window_.columns.first));
    emit dataChanged(first, index(first.row() + static_cast<int>(block.rows.count) - 1,
                                  first.column() + static_cast<int>(block.columns.count) - 1));
}

QVariant SheetModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    if (role == Qt::TextAlignmentRole) return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    const int64_t row = window_.rows.first + index.row() - block_.rows.first;
    const int64_t column = window_.columns.first + index.column() - block_.columns.first;
    const bool isInBlock =
        row >= 0 && row < block_.rows.count && column >= 0 && column < block_.columns.count;
    return role == Qt::DisplayRole && isInBlock ? toQt(texts_[row * block_.columns.count + column])
                                                : QVariant();
}

QVariant SheetModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole) return {};
    return QString::number(section + (orientation == Qt::Vertical ? window_.rows : window_.columns).first);
}

}  // namespace lens::ui
