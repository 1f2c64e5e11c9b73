#pragma once

#include <QStyledItemDelegate>

#include "ui/widgets/labels.h"

namespace lens::ui {

/// Gives cells some air; the style's own rows touch each other.
class RoomyDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return QStyledItemDelegate::sizeHint(option, index) + QSize(8, 6);
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        option->textElideMode = elideModeFor(option->text);
    }
};

}  // namespace lens::ui
