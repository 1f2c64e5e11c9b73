#include "ui/widgets/labels.h"

#include <QPainter>

namespace lens::ui {
namespace {

void styleLabel(QLabel& label, LabelStyle style) {
    label.setTextFormat(Qt::PlainText);
    if (style == LabelStyle::Muted) label.setForegroundRole(QPalette::PlaceholderText);
    if (style != LabelStyle::Strong && style != LabelStyle::Heading) return;
    QFont font = label.font();
    font.setBold(true);
    if (style == LabelStyle::Heading) font.setPointSizeF(font.pointSizeF() * 1.25);
    label.setFont(font);
}

}  // namespace

QLabel* plainLabel(LabelStyle style, const QString& text) {
    auto* label = new QLabel;
    styleLabel(*label, style);
    label->setText(text);
    label->setWordWrap(true);
    label->setMinimumWidth(1);  // or one long path would set the window's minimum
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return label;
}

ElidedLabel::ElidedLabel(LabelStyle style) {
    styleLabel(*this, style);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setPen(palette().color(foregroundRole()));
    painter.drawText(rect(), static_cast<int>(alignment()),
                     fontMetrics().elidedText(text(), elideModeFor(text()), width()));
}

}  // namespace lens::ui
