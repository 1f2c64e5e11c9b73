#include "ui/widgets/canvas.h"

#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>

namespace lens::ui {

Canvas::Canvas() {
    viewport()->setMouseTracking(true);
    setMinimumSize(200, 110);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    horizontalScrollBar()->setSingleStep(20);
    verticalScrollBar()->setSingleStep(20);
}

void Canvas::layOutAgain() {
    // Room for the scroll bars is always left, or their coming and going would change the layout.
    const QSize whole = layOut(maximumViewportSize() - QSize(verticalScrollBar()->sizeHint().width(),
                                                             horizontalScrollBar()->sizeHint().height()));
    horizontalScrollBar()->setRange(0, whole.width() - viewport()->width());
    horizontalScrollBar()->setPageStep(viewport()->width());
    verticalScrollBar()->setRange(0, whole.height() - viewport()->height());
    verticalScrollBar()->setPageStep(viewport()->height());
    viewport()->update();
}

QPoint Canvas::offset() const {
    return {horizontalScrollBar()->value(), verticalScrollBar()->value()};
}

void Canvas::scrollToShow(const QRectF& box) {
    const auto bringIn = [](QScrollBar& bar, int first, int last) {
        constexpr int kMargin = 6;
        bar.setValue(std::min(std::max(bar.value(), last + kMargin - bar.pageStep()), first - kMargin));
    };
    const QRect wanted = box.toAlignedRect();
    bringIn(*horizontalScrollBar(), wanted.left(), wanted.right());
    bringIn(*verticalScrollBar(), wanted.top(), wanted.bottom());
}

void Canvas::resizeEvent(QResizeEvent* /*event*/) {
    layOutAgain();
}

void Canvas::paintEvent(QPaintEvent* event) {
    QPainter painter(viewport());
    painter.translate(-offset());
    paint(painter, event->rect().translated(offset()));
}

void Canvas::keyPressEvent(QKeyEvent* event) {
    switch (event->key()) {
        case Qt::Key_Left: return moveChoice(-1, 0);
        case Qt::Key_Right: return moveChoice(1, 0);
        case Qt::Key_Up: return moveChoice(0, -1);
        case Qt::Key_Down: return moveChoice(0, 1);
        case Qt::Key_Enter:
        case Qt::Key_Return: emit tensorActivated(); return;
        default: QAbstractScrollArea::keyPressEvent(event);
    }
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
    const QString description = describeAt(event->pos() + offset());
    viewport()->setCursor(description.isEmpty() ? Qt::ArrowCursor : Qt::PointingHandCursor);
    emit hovered(description);
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    chooseAt(event->pos() + offset());
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
    if (!describeAt(event->pos() + offset()).isEmpty()) emit tensorActivated();
}

void Canvas::leaveEvent(QEvent* /*event*/) {
    emit hovered({});
}

void drawChoiceFrame(QPainter& painter, const QRectF& box, const QPalette& palette) {
    painter.setBrush(Qt::NoBrush);
    painter.setPen(QPen(palette.base(), 4, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(box);
    painter.setPen(QPen(palette.text(), 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(box);
}

}  // namespace lens::ui
