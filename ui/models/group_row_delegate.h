#pragma once

#include <QTreeView>

#include "ui/models/tensor_tree.h"
#include "ui/widgets/roomy_delegate.h"

namespace lens::ui {

/// An open group's settings are wider than the column of names, so its row spans all columns, and takes its
/// count of elements along. A closed one keeps its columns, which then tell what is under it.
class GroupRowDelegate : public RoomyDelegate {
public:
    explicit GroupRowDelegate(QTreeView* view) : RoomyDelegate(view), view_(view) {}

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        RoomyDelegate::initStyleOption(option, index);
        if (index.column() == kName && view_->isFirstColumnSpanned(index.row(), index.parent()))
            option->text += " · " + index.siblingAtColumn(kElements).data().toString();
    }

private:
    QTreeView* view_;
};

}  // namespace lens::ui
