#include "ui/run/curve_plot.h"

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

CurvePlot::CurvePlot() {
    setMinimumHeight(2 * fontMetrics().height());
    axisRect()->setMargins(axisRect()->margins() +
                           QMargins(0, fontMetrics().height() - 4, 0, 0));  // the title
    title_ = addCaption(Qt::AlignTop | Qt::AlignLeft, {});
    title_->position->setType(QCPItemPosition::ptAbsolute);
    title_->position->setCoords(axisRect()->margins().left(), 1);
    // The gaps and the crosses go by the height of the plot, not by its values.
    yAxis2->setRange(0, 1);
    for (QCPGraph* graph : {gaps_, crosses_}) graph->setValueAxis(yAxis2);
    for (QCPGraph* graph : {dots_, crosses_}) graph->setLineStyle(QCPGraph::lsNone);
    xAxis2->setVisible(true);
    xAxis2->setTicks(true);
    xAxis2->setTickLabels(false);
    xAxis2->setBasePen(Qt::NoPen);
    xAxis2->setTickPen(Qt::NoPen);
    xAxis2->setSubTicks(false);
    connect(xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this, [this](const QCPRange& range) {
        xAxis2->setRange(range);
        fitToShownSteps();
    });
    CurvePlot::recolor();
}

void CurvePlot::labelSteps() {
    xAxis->setTicks(true);
    axisRect()->setMargins(axisRect()->margins() + QMargins(0, 0, 0, fontMetrics().height() + 4));
    setMinimumHeight(minimumHeight() + fontMetrics().height() + 4);
}

void CurvePlot::showCurve(Curve curve, const std::vector<StepSpan>& steps) {
    curve_ = std::move(curve);
    savedSteps_ = steps.size();
    title_->setText(curve_.title);
    const auto saved = QSharedPointer<QCPAxisTickerText>::create();
    for (const StepSpan& step : steps) saved->addTick(step.to, toQt(formatExact(std::llround(step.to))));
    constexpr size_t kMostLabelled = 10;
    xAxis->setTicker(steps.size() <= kMostLabelled ? saved : wholeNumberTicker());
    xAxis2->setTicker(saved);
    xAxis2->grid()->setVisible(true);

    QList<QCPGraphData> line = curve_.line;
    QList<QCPGraphData> crosses;
    for (QCPGraphData& point : line) {
        if (std::isfinite(point.value)) continue;
        constexpr double kHeightOfCross = 0.5;
        crosses << QCPGraphData(point.key, kHeightOfCross);
        point.value = qQNaN();
    }
    for (const StepSpan& gap : curve_.gaps) line << QCPGraphData(gap.to, qQNaN());
    line_->data()->set(line);
    crosses_->data()->set(crosses);
    dots_->data()->set(curve_.dots);
    showGaps();
    fitToShownSteps();
    recolor();
}

void CurvePlot::showGaps() {
    QList<QCPGraphData> outline;
    for (const auto& [from, to] : curve_.gaps)
        outline << QCPGraphData(from, 0) << QCPGraphData(from, 1) << QCPGraphData(to, 1)
                << QCPGraphData(to, 0);
    gaps_->data()->set(outline, /*alreadySorted=*/true);
}

/// The axis names the least and the most, and is logarithmic where a spike would flatten the rest.
void CurvePlot::fitToShownSteps() {
    constexpr double kWidestLinear = 30;
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    for (const QCPGraphData& point : curve_.line + curve_.dots) {
        if (!xAxis->range().contains(point.key) || !std::isfinite(point.value)) continue;
        least = std::min(least, point.value);
        most = std::max(most, point.value);
    }
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    yAxis->setTicker(ticker);
    if (least > most) return;
    for (const double value : {least, most}) ticker->addTick(value, formatValue(value, 3));

    constexpr double kRoom = 0.15;
    const bool isLogarithmic = least > 0 && most > kWidestLinear * least;
    yAxis->setScaleType(isLogarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    if (isLogarithmic) {
        const double factor = std::pow(most / least, kRoom);
        return yAxis->setRange(least / factor, most * factor);
    }
    const double room = most > least ? kRoom * (most - least) : std::max(std::abs(most), 1e-12);
    yAxis->setRange(least - room, most + room);
}

void CurvePlot::recolor() {
    Plot::recolor();
    constexpr size_t kMostDistinct = 40;
    const Colors colors = Colors::current();
    const QColor base = palette().base().color();
    const QColor text = palette().text().color();
    xAxis2->grid()->setPen(QPen(blend(base, text, savedSteps_ > kMostDistinct ? 0.07F : 0.22F), 0));
    xAxis2->grid()->setZeroLinePen(Qt::NoPen);
    title_->setColor(text);
    gaps_->setPen(Qt::NoPen);
    gaps_->setBrush(QBrush(blend(base, text, 0.3F), Qt::BDiagPattern));
    line_->setPen(QPen(colors.accent, 0));
    const bool hasDots = static_cast<size_t>(curve_.line.size()) <= kMostDistinct;
    line_->setScatterStyle({hasDots ? QCPScatterStyle::ssDisc : QCPScatterStyle::ssNone, colors.accent, 4});
    dots_->setScatterStyle({QCPScatterStyle::ssDiamond, text, 6});
    crosses_->setScatterStyle({QCPScatterStyle::ssCross, colors.error, 8});
}

QString CurvePlot::describeAt(QPoint point) const {
    const double at = xAxis->pixelToCoord(point.x());
    const auto isAround = [at](const StepSpan& gap) { return gap.from < at && at <= gap.to; };
    if (std::ranges::any_of(curve_.gaps, isAround)) return tr("%1 · unknown here").arg(curve_.title);
    if (curve_.line.isEmpty()) return {};
    const QCPGraphData nearest =
        std::ranges::min(curve_.line, {}, [at](const QCPGraphData& one) { return std::abs(one.key - at); });
    return tr("%1 · at %2: %3")
        .arg(curve_.title, toQt(formatExact(std::llround(nearest.key))), formatValue(nearest.value, 4));
}

}  // namespace lens::ui
