#pragma once

#include <QAbstractItemModel>

#include "ui/models/tensor_tree.h"

namespace lens::ui {

class TensorTreeModel : public QAbstractItemModel {
public:
    using QAbstractItemModel::QAbstractItemModel;

    void setTree(TensorTree tree);
    /// The view must repaint: to signal each changed row would take too long.
    void setNotes(TreeNotes notes) { tree_.setNotes(std::move(notes)); }
    /// Gives an unfilled file its rows.
    void fill(int fileNode, std::vector<Slice> slices);
    const TensorTree& tree() const { return tree_; }
    const TensorTree::Node& nodeAt(const QModelIndex& index) const { return tree_.node(idOf(index)); }
    /// The first row that fits; invalid if none does.
    QModelIndex find(const std::function<bool(const TensorTree::Node&)>& fits) const;
    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& /*parent*/ = {}) const override { return kTreeColumnCount; }
    bool hasChildren(const QModelIndex& parent = {}) const override {
        return rowCount(parent) > 0 || (parent.column() == 0 && nodeAt(parent).isUnfilled);
    }
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

    static int idOf(const QModelIndex& index) {
        return index.isValid() ? static_cast<int>(index.internalId()) : TensorTree::kRoot;
    }
    QModelIndex indexOf(int id) const {
        return id <= TensorTree::kRoot ? QModelIndex() : createIndex(tree_.node(id).row, 0, id);
    }

private:
    TensorTree tree_;
};

}  // namespace lens::ui
