#pragma once

#include "ui/overview/measure_scale.h"
#include "ui/run/step_plot.h"

namespace lens::ui {

/// The map of layers by steps. A cell is chosen by a click, or by the arrows and Enter.
class MapPlot : public StepPlot {
    Q_OBJECT

public:
    struct Spot {
        size_t row = 0;
        size_t step = 0;
    };

    MapPlot();

    /// Null clears it.
    void showMap(LayerMapPtr map);
    const LayerMapPtr& map() const { return map_; }
    const MeasureScale& scale() const { return scale_; }
    QRectF boxOf(Spot spot) const;

signals:
    void cellChosen(lens::ui::MapPlot::Spot spot);

protected:
    QString describeAt(QPoint point) const override;
    void resizeEvent(QResizeEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    class Cells;

    std::optional<Spot> spotAt(QPoint point) const;
    QString describe(Spot spot) const;
    void labelRows();
    void paintCells(QPainter& painter) const;
    void paintBlankStep(QPainter& painter, size_t step, const QString& why) const;

    LayerMapPtr map_;
    MeasureScale scale_;
    std::optional<Spot> current_;
};

}  // namespace lens::ui
