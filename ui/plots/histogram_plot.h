#pragma once

#include "core/values/statistics.h"
#include "ui/plots/plot.h"

namespace lens::ui {

/// A histogram, with the limits of fp16 marked where they are in range.
class HistogramPlot : public Plot {
public:
    HistogramPlot();

    void showHistogram(Histogram histogram, bool isFloatingPoint);
    void useLogCounts(bool isLog);
    const Histogram& histogram() const { return histogram_; }

protected:
    void recolor() override;

private:
    void rebuild();

    Histogram histogram_;
    bool isLog_ = false;
    bool marksFp16_ = false;
    QCPBars* bars_ = new QCPBars(xAxis, yAxis);
    QCPItemText* caption_ = addCaption(Qt::AlignRight | Qt::AlignTop, {0.985, 0.015});
    std::vector<QCPItemStraightLine*> limits_;
};

}  // namespace lens::ui
