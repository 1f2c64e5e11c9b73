#include "ui/plots/bar_plot.h"

#include <QToolTip>

#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

BarPlot::BarPlot() {
    yAxis->setNumberFormat("g");
    yAxis->ticker()->setTickCount(3);
    BarPlot::recolor();
    setMessage(" ");
}

void BarPlot::showBars(std::vector<Bar> bars) {
    bars_ = std::move(bars);
    double tallest = 0;
    for (const Bar& bar : bars_) tallest = std::isinf(bar.value) ? tallest : std::max(tallest, bar.value);
    const double top = tallest > 0 ? tallest * 1.05 : 1;
    for (QCPBars* series : {ticked_, grey_, infinite_}) series->data()->clear();
    for (int i = 0; i < std::ssize(bars_); ++i) {
        QCPBars* series = bars_[i].tick.isEmpty() ? grey_ : ticked_;
        (std::isinf(bars_[i].value) ? infinite_ : series)->addData(i, std::min(bars_[i].value, top));
    }
    xAxis->setRange(-0.6, static_cast<double>(bars_.size()) - 0.4);
    yAxis->setRange(0, top);
    placeTicks();
    setMessage(bars_.empty() ? " " : "");
}

/// As many as fit whole, side by side.
void BarPlot::placeTicks() {
    constexpr int kTakenByAxis = 80;
    const double pixelsPerBar = std::max(width() - kTakenByAxis, 1) / xAxis->range().size();
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    double freeFrom = -HUGE_VAL;
    for (int i = 0; i < std::ssize(bars_); ++i) {
        if (bars_[i].tick.isEmpty() || i * pixelsPerBar < freeFrom) continue;
        ticker->addTick(i, bars_[i].tick);
        freeFrom = i * pixelsPerBar + fontMetrics().horizontalAdvance(bars_[i].tick + '0');
    }
    xAxis->setTicker(ticker);
}

std::optional<int> BarPlot::barAt(QPoint pixel) const {
    const int bar = qRound(xAxis->pixelToCoord(pixel.x()));
    return bar >= 0 && bar < std::ssize(bars_) && message().isEmpty() ? std::optional(bar) : std::nullopt;
}

void BarPlot::recolor() {
    Plot::recolor();
    for (QCPBars* series : {ticked_, grey_, infinite_}) series->setPen(Qt::NoPen);
    infinite_->setBrush(Colors::current().error);
    ticked_->setBrush(blend(palette().base().color(), Colors::current().accent, 0.8F));
    grey_->setBrush(blend(palette().base().color(), palette().text().color(), 0.35F));
}

void BarPlot::resizeEvent(QResizeEvent* event) {
    placeTicks();
    Plot::resizeEvent(event);
}

void BarPlot::mouseMoveEvent(QMouseEvent* event) {
    const std::optional<int> bar = barAt(event->pos());
    if (!bar) return QToolTip::hideText();
    QToolTip::showText(event->globalPosition().toPoint(), asTooltip(bars_[*bar].description), this);
}

void BarPlot::mousePressEvent(QMouseEvent* event) {
    if (const auto bar = barAt(event->pos()); bar && event->button() == Qt::LeftButton) emit barClicked(*bar);
}

}  // namespace lens::ui
