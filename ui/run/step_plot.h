#pragma once

#include "ui/plots/plot.h"
#include "ui/run/layer_map.h"

namespace lens::ui {

/// A plot over the steps of a run. All have the same margins, so that they stack on one axis.
class StepPlot : public Plot {
    Q_OBJECT

public:
    StepPlot();

    /// Keeps the two over the same steps.
    void shareAxisWith(StepPlot& other);

signals:
    void hovered(const QString& description);
    /// By dragging or the wheel.
    void movedByUser();

protected:
    void leaveEvent(QEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

    virtual QString describeAt(QPoint point) const = 0;
};

}  // namespace lens::ui
