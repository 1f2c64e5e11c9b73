#pragma once

#include "ui/overview/grid_layout.h"
#include "ui/overview/measure_scale.h"
#include "ui/widgets/canvas.h"

namespace lens::ui {

/// Every tensor of the model as a cell, coloured by a measure and marked where a finding blames it.
class GridView : public Canvas {
public:
    /// Of the readings' document; an empty one clears the view.
    void showGrid(ModelGrid grid);
    void showReadings(ReadingsPtr readings, const MeasureScale& scale);
    void select(int tensor);

    /// "model.norm.weight · 32 · deviation 0.02".
    QString describe(int tensor) const;
    /// In the viewport; empty if the tensor has no cell yet.
    QRect boxOf(int tensor) const;

protected:
    QSize layOut(QSize room) override;
    void paint(QPainter& painter, const QRect& shown) override;
    QString describeAt(QPoint point) const override;
    void chooseAt(QPoint point) override;
    void moveChoice(int across, int down) override;

private:
    void paintHeading(QPainter& painter, const GridLayout::Block& block, const QRect& shown) const;
    void paintCell(QPainter& painter, const GridLayout::Cell& cell, const QColor& ofLost) const;
    void paintMark(QPainter& painter, const QRectF& cell, const QColor& color) const;

    ModelGrid grid_;
    GridLayout layout_;
    ReadingsPtr readings_;
    MeasureScale scale_;
    int selected_ = -1;
};

}  // namespace lens::ui
