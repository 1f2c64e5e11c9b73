#pragma once

#include "core/values/diff.h"
#include "ui/plots/plot.h"

namespace lens::ui {

/// A bar of relative change for each layer.
class LayerChart : public Plot {
public:
    LayerChart();

    void showLayers(std::vector<LayerChange> layers);

protected:
    void recolor() override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    std::vector<LayerChange> layers_;
    QCPBars* bars_ = new QCPBars(xAxis, yAxis);
};

}  // namespace lens::ui
