#pragma once

#include <QRegularExpression>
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
        if (index.column() > 0 || option->textElideMode != Qt::ElideLeft) return;

        // Shortening from the left must stop at the layer's number.
        static const QRegularExpression kLayerNumber(R"(\.\d+\.)");
        const qsizetype dot = option->text.indexOf(kLayerNumber);
        const QString fromNumber = "…" + option->text.mid(dot + 1);
        constexpr int kMargins = 12;
        if (dot < 0 || option->fontMetrics.horizontalAdvance(fromNumber) + kMargins < option->rect.width())
            return;
        option->text = fromNumber;
        option->textElideMode = Qt::ElideMiddle;
    }
};

}  // namespace lens::ui
