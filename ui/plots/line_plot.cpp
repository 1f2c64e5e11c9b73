#include "ui/plots/line_plot.h"

#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

constexpr int64_t kLongestLine = int64_t{1} << 18;

}  // namespace

LinePlot::LinePlot() {
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    axisRect()->setRangeDrag(Qt::Horizontal);
    axisRect()->setRangeZoom(Qt::Horizontal);
    xAxis->setTicker(wholeNumberTicker());
    xAxis->setLabel(tr("index"));
    yAxis->setNumberFormat("g");
    nonFinite_->setLineStyle(QCPGraph::lsNone);
    connect(&reader_, &JobRunner::failed, this, [this](const Finding& fault) {
        setMessage(headlineOfUnshown(fault));
        emit hovered(toQt(fault.message));
    });
    LinePlot::recolor();
}

bool LinePlot::canShow(const TensorForm& form) {
    return form.shape.size() == 1 && form.count() > 1 && form.count() <= kLongestLine && !form.isLost;
}

void LinePlot::showVector(const std::optional<TensorHandle>& vector) {
    reader_.abandon();
    values_.clear();
    setMessage(vector ? tr("Reading…") : " ");
    if (!vector) return;
    setOrigin(Origin::of({*vector}));
    const auto ask = [shown = ShownTensor{*vector}](Job& job) {
        const MatrixShape matrix = MatrixShape::of(shown.tensor.form.shape);
        std::vector<double> values =
            shown.service()
                .picture(shown.subject(), {matrix.whole(), matrix.rows, matrix.columns}, job)
                .values;
        values.resize(matrix.count);
        return values;
    };
    reader_.run(ask, [this](std::vector<double> values) { showValues(std::move(values)); });
}

void LinePlot::showValues(std::vector<double> values) {
    values_ = std::move(values);
    QList<QCPGraphData> points;
    QList<QCPGraphData> gaps;
    QCPRange range;
    range.lower = HUGE_VAL;
    range.upper = -HUGE_VAL;
    for (const double value : values_) {
        const auto index = static_cast<double>(points.size());
        points << QCPGraphData(index, std::isfinite(value) ? value : qQNaN());
        if (std::isfinite(value)) {
            range.expand(value);
        } else {
            gaps << QCPGraphData(index, 0);
        }
    }
    if (gaps.size() == points.size()) return setMessage(tr("No finite values"));

    const double margin =
        range.size() > 0 ? range.size() * 0.08 : std::max(std::abs(range.lower) * 0.1, 1e-3);
    yAxis->setRange(range.lower - margin, range.upper + margin);
    for (QCPGraphData& gap : gaps) gap.value = range.upper + margin / 2;
    constexpr qsizetype kMostDots = 128;
    line_->setScatterStyle(
        QCPScatterStyle(points.size() <= kMostDots ? QCPScatterStyle::ssDisc : QCPScatterStyle::ssNone, 5));
    line_->setAntialiased(points.size() <= kMostDots);
    line_->data()->set(points, /*alreadySorted=*/true);
    nonFinite_->data()->set(gaps, /*alreadySorted=*/true);
    xAxis->setLabel(gaps.isEmpty() ? tr("index") : tr("index (a cross marks NaN or Inf)"));
    showAll();
    setMessage({});
}

void LinePlot::showAll() {
    xAxis->setRange(-0.5, static_cast<double>(values_.size()) - 0.5);
    redraw();
}

void LinePlot::recolor() {
    Plot::recolor();
    line_->setPen(QPen(Colors::current().accent, 0));
    nonFinite_->setScatterStyle({QCPScatterStyle::ssCross, Colors::current().error, 8});
}

void LinePlot::mouseMoveEvent(QMouseEvent* event) {
    Plot::mouseMoveEvent(event);
    const int64_t index = std::llround(xAxis->pixelToCoord(event->pos().x()));
    const bool isOnLine = index >= 0 && index < std::ssize(values_);
    emit hovered(isOnLine ? QString("[%1] = %2").arg(index).arg(formatValue(values_[index], 9)) : QString());
}

void LinePlot::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
    showAll();
}

void LinePlot::leaveEvent(QEvent* /*event*/) {
    emit hovered({});
}

}  // namespace lens::ui
