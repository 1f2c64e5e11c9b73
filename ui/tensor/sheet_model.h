#pragma once

#include <QAbstractTableModel>

#include "core/values/sheet.h"

namespace lens::ui {

/// A window onto one sheet of a tensor. It holds the texts of one block of cells, those that were last on
/// screen.
class SheetModel : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    /// The rows and columns of the sheet that the table has.
    void setWindow(const Region& window);
    const Region& window() const { return window_; }
    void setBlock(const Region& block, std::vector<std::string> texts);

    int rowCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : static_cast<int>(window_.rows.count);
    }
    int columnCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : static_cast<int>(window_.columns.count);
    }
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    Region window_;
    Region block_;
    std::vector<std::string> texts_;
};

}  // namespace lens::ui
