#include "ui/plots/histogram_plot.h"

#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

constexpr double kLargestHalf = 65504;
constexpr double kSmallestNormalHalf = 0x1p-14;

}  // namespace

HistogramPlot::HistogramPlot() {
    for (const double value : {-kLargestHalf, kLargestHalf, -kSmallestNormalHalf, kSmallestNormalHalf}) {
        auto* line = new QCPItemStraightLine(this);
        line->point1->setCoords(value, 1);
        line->point2->setCoords(value, 2);
        limits_.push_back(line);
    }
    axisRect()->setMinimumMargins({10, 24, 14, 10});
    bars_->setAntialiased(false);
    xAxis->setNumberFormat("g");
    yAxis->ticker()->setTickCount(3);
    HistogramPlot::recolor();
    setMessage(" ");
}

void HistogramPlot::showHistogram(Histogram histogram, bool isFloatingPoint) {
    histogram_ = std::move(histogram);
    marksFp16_ = isFloatingPoint;
    rebuild();
}

void HistogramPlot::useLogCounts(bool isLog) {
    isLog_ = isLog;
    rebuild();
}

void HistogramPlot::rebuild() {
    caption_->setText({});
    if (histogram_.bins.empty()) return setMessage(" ");
    const double width = histogram_.binWidth();
    bars_->data()->clear();
    for (size_t bin = 0; bin < histogram_.bins.size(); ++bin) {
        const auto count = static_cast<double>(histogram_.bins[bin]);
        if (count > 0)
            bars_->addData(histogram_.low + (static_cast<double>(bin) + 0.5) * width,
                           isLog_ ? count - 0.5 : count);
    }
    bars_->setWidth(width);
    bars_->setBaseValue(isLog_ ? 0.5 : 0);  // a log axis has no zero, and a count of one must still show

    const auto tallest = static_cast<double>(std::ranges::max(histogram_.bins));
    yAxis->setScaleType(isLog_ ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    yAxis->setTicker(isLog_ ? QSharedPointer<QCPAxisTicker>(QSharedPointer<QCPAxisTickerLog>::create())
                            : wholeNumberTicker());
    yAxis->ticker()->setTickCount(4);
    yAxis->setRange(bars_->baseValue(),
                    isLog_ ? std::max(2 * tallest, 30.0) : 1.05 * tallest);  // room for ticks at 1 and 10
    xAxis->setRange(histogram_.low - width, histogram_.high + width);

    for (QCPItemStraightLine* line : limits_) line->setVisible(marksFp16_);
    if (marksFp16_) {
        const bool nearsOverflow = std::max(-histogram_.low, histogram_.high) >= kLargestHalf;
        caption_->setText(nearsOverflow ? tr("red: fp16 ends at ±65504")
                                        : tr("dashed: fp16 loses precision below ±6.1e-5"));
        if (!nearsOverflow &&
            (histogram_.low > kSmallestNormalHalf || histogram_.high < -kSmallestNormalHalf))
            caption_->setText(tr("all within fp16's range"));
    }
    setMessage({});
}

void HistogramPlot::recolor() {
    Plot::recolor();
    const Colors colors = Colors::current();
    bars_->setPen(Qt::NoPen);
    bars_->setBrush(blend(palette().base().color(), colors.accent, 0.8F));
    caption_->setFont(xAxis->tickLabelFont());
    for (QCPItemStraightLine* line : limits_) {
        const bool isOverflow = std::abs(line->point1->key()) == kLargestHalf;
        line->setPen(isOverflow ? QPen(colors.error, 1.5) : QPen(colors.warning, 1, Qt::DashLine));
    }
}

}  // namespace lens::ui
