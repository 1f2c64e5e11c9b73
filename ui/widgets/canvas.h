#pragma once

#include <QAbstractScrollArea>

namespace lens::ui {

/// A scrolling picture of things that stand for tensors: one can be pointed at, chosen by click or arrow key,
/// and opened. A subclass lays itself out and paints, in the coordinates of the whole picture.
class Canvas : public QAbstractScrollArea {
    Q_OBJECT

public:
    Canvas();

signals:
    void tensorChosen(int tensor);
    /// By a double click or Enter.
    void tensorActivated();
    /// Empty when the pointer is on nothing.
    void hovered(const QString& description);

protected:
    /// Returns the size of the whole picture.
    virtual QSize layOut(QSize room) = 0;
    virtual void paint(QPainter& painter, const QRect& shown) = 0;
    virtual QString describeAt(QPoint point) const = 0;
    virtual void chooseAt(QPoint point) = 0;
    virtual void moveChoice(int across, int down) = 0;

    void layOutAgain();
    void scrollToShow(const QRectF& box);
    /// How far the picture is scrolled.
    QPoint offset() const;

    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
};

/// A frame that shows on any colour.
void drawChoiceFrame(QPainter& painter, const QRectF& box, const QPalette& palette);

}  // namespace lens::ui
