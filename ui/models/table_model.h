#pragma once

#include <QAbstractTableModel>
#include <QTreeView>
#include <functional>

namespace lens::ui {

/// A flat table over rows that its owner keeps. The owner must hold it in a member declared after those rows:
/// a view still reads cells while its window is being destroyed.
class TableModel : public QAbstractTableModel {
public:
    struct Cell {
        QString text;
        bool isNumber = false;  // and so right-aligned
        QColor color;
    };
    using CellAt = std::function<Cell(int row, int column)>;

    TableModel(QStringList titles, CellAt cellAt, QObject* parent)
        : QAbstractTableModel(parent), titles_(std::move(titles)), cellAt_(std::move(cellAt)) {}

    /// `change` replaces the owner's rows, and returns how many there are now.
    void reset(const std::function<size_t()>& change);
    /// After the owner has added rows or changed their cells.
    void grow(size_t count);

    int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : rows_; }
    int columnCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : static_cast<int>(titles_.size());
    }
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QStringList titles_;
    CellAt cellAt_;
    int rows_ = 0;
};

/// A view for such a table, whose first `stretched` columns share the spare width.
QTreeView* tableView(QAbstractItemModel& model, int stretched = 1);

}  // namespace lens::ui
