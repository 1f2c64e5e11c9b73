#pragma once

#include "ui/plots/plot.h"

namespace lens::ui {

/// A row of bars from zero, each with a tooltip, that can be clicked.
class BarPlot : public Plot {
    Q_OBJECT

public:
    struct Bar {
        double value = 0;  // an infinite one is red, and as tall as the plot
        QString tick;      // short; a bar with none is grey
        QString description;
    };

    BarPlot();

    void showBars(std::vector<Bar> bars);
    const std::vector<Bar>& bars() const { return bars_; }

signals:
    void barClicked(int bar);

protected:
    void recolor() override;
    void resizeEvent(QResizeEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    void placeTicks();
    /// By the column that it stands in, so that a short bar is as easy to hit as a tall one.
    std::optional<int> barAt(QPoint pixel) const;

    std::vector<Bar> bars_;
    QCPBars* ticked_ = new QCPBars(xAxis, yAxis);
    QCPBars* infinite_ = new QCPBars(xAxis, yAxis);
    QCPBars* grey_ = new QCPBars(xAxis, yAxis);
};

}  // namespace lens::ui
