#pragma once

#include "ui/run/step_plot.h"

namespace lens::ui {

/// One figure through a run, with a line at each saved step.
class CurvePlot : public StepPlot {
public:
    struct Curve {
        QString title;
        QList<QCPGraphData> line;  // a cross marks a value that is not finite
        QList<QCPGraphData> dots;  // a second figure of the same kind
        std::vector<StepSpan> gaps;
    };

    CurvePlot();

    void showCurve(Curve curve, const std::vector<StepSpan>& steps);
    const Curve& curve() const { return curve_; }
    /// For the lowest plot.
    void labelSteps();

protected:
    void recolor() override;
    QString describeAt(QPoint point) const override;

private:
    void fitToShownSteps();
    void showGaps();

    Curve curve_;
    size_t savedSteps_ = 0;
    QCPGraph* gaps_ = addGraph();
    QCPGraph* line_ = addGraph();
    QCPGraph* dots_ = addGraph();
    QCPGraph* crosses_ = addGraph();
    QCPItemText* title_ = nullptr;
};

}  // namespace lens::ui
