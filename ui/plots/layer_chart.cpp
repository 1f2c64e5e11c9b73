#include "ui/plots/layer_chart.h"

#include <QToolTip>

#include "core/base/checked.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

LayerChart::LayerChart() {
    yAxis->setLabel(tr("largest relative change"));
    yAxis->setNumberFormat("g");
    xAxis->setTickLabelRotation(-40);
    LayerChart::recolor();
}

void LayerChart::showLayers(std::vector<LayerChange> layers) {
    constexpr int64_t kMostLabels = 10;
    layers_ = std::move(layers);
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    double tallest = 0;
    bars_->data()->clear();
    for (int i = 0; i < std::ssize(layers_); ++i) {
        bars_->addData(i, layers_[i].relative);
        tallest = std::max(tallest, layers_[i].relative);
        if (i % ceilDivide(std::ssize(layers_), kMostLabels) == 0)
            ticker->addTick(i, fontMetrics().elidedText(toQt(layers_[i].layer), Qt::ElideLeft, 80));
    }
    xAxis->setTicker(ticker);
    xAxis->setRange(-0.6, static_cast<double>(layers_.size()) - 0.4);
    yAxis->setRange(0, tallest * 1.05);
    setMessage(tallest > 0 ? "" : tr("No value changed"));
}

void LayerChart::recolor() {
    Plot::recolor();
    bars_->setPen(Qt::NoPen);
    bars_->setBrush(blend(palette().base().color(), Colors::current().accent, 0.8F));
}

void LayerChart::mouseMoveEvent(QMouseEvent* event) {
    const int64_t index = std::llround(xAxis->pixelToCoord(event->pos().x()));
    if (index < 0 || index >= std::ssize(layers_)) return QToolTip::hideText();
    QToolTip::showText(event->globalPosition().toPoint(),
                       asTooltip(toQt(layers_[index].layer) + ": " + formatValue(layers_[index].relative, 3)),
                       this);
}

}  // namespace lens::ui
