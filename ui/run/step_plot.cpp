#include "ui/run/step_plot.h"

namespace lens::ui {

StepPlot::StepPlot() {
    constexpr int kLettersOfLabel = 15;
    axisRect()->setAutoMargins(QCP::msNone);
    axisRect()->setMargins({kLettersOfLabel * fontMetrics().averageCharWidth(), 4, 16, 4});
    axisRect()->setRangeDrag(Qt::Horizontal);
    axisRect()->setRangeZoom(Qt::Horizontal);
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    xAxis->setTicker(wholeNumberTicker());
    xAxis->setTicks(false);
    connect(this, &QCustomPlot::mouseWheel, this, &StepPlot::movedByUser);
}

void StepPlot::shareAxisWith(StepPlot& other) {
    for (const auto& [leader, follower] : {std::pair(this, &other), std::pair(&other, this)}) {
        connect(leader->xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), follower,
                [follower = follower](const QCPRange& range) {
                    follower->xAxis->setRange(range);
                    follower->redraw();
                });
    }
}

void StepPlot::mouseMoveEvent(QMouseEvent* event) {
    const QCPRange before = xAxis->range();
    Plot::mouseMoveEvent(event);
    if (xAxis->range() != before) emit movedByUser();
    emit hovered(axisRect()->rect().contains(event->pos()) ? describeAt(event->pos()) : QString());
}

void StepPlot::leaveEvent(QEvent* /*event*/) {
    emit hovered({});
}

}  // namespace lens::ui
