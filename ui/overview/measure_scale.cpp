#include "ui/overview/measure_scale.h"

#include <QPainter>
#include <cmath>

#include "ui/widgets/theme.h"

namespace lens::ui {

MeasureScale::MeasureScale(const Readings& readings, Measure measure) : measure_(measure) {
    double least = HUGE_VAL;
    double most = 0;
    const auto include = [&](std::optional<double> value) {
        if (!value || *value <= 0 || std::isinf(*value)) return;
        least = std::min(least, *value);
        most = std::max(most, *value);
    };
    for (const TensorInfo& tensor : readings.document->tensors()) {
        const int number = readings.document->numberOf(tensor);
        const std::optional<double> value = readings.valueOf(number, measure);
        isEmpty_ = isEmpty_ && !value;
        // Masks and counters would stretch the scale until all weights look alike.
        if (tensor.kind == TensorKind::Buffer) continue;
        include(value);
        for (const TensorMeasures& expert : readings.expertsOf(number)) include(valueIn(expert, measure));
    }
    span(least, most);
}

MeasureScale::MeasureScale(Measure measure, double least, double most)
    : measure_(measure), isEmpty_(most == 0) {
    span(least, most);
}

void MeasureScale::span(double least, double most) {
    if (most == 0) return;

    // The scale has a least width, so that a healthy model's small differences do not look alarming.
    constexpr double kLeastShare = 0.1;
    constexpr double kLeastFactor = 4;
    constexpr double kMostFactor = 1e6;
    if (isOfShares()) {
        high_ = std::max(most, kLeastShare);
        return;
    }
    const double widening = std::sqrt(std::max(kLeastFactor * least / most, 1.0));
    low_ = std::max(least / widening, most / kMostFactor);
    high_ = most * widening;
}

QColor MeasureScale::colorOf(double value) const {
    if (measure_ == Measure::NonFinite) return value > 0 ? Colors::current().error : rampColor(0);
    if (value <= low_) return rampColor(0);
    return rampColor(low_ > 0 ? std::log(value / low_) / std::log(high_ / low_) : value / high_);
}

void ScaleLegend::showScale(const MeasureScale& scale) {
    scale_ = scale;
    update();
}

void ScaleLegend::paintEvent(QPaintEvent* /*event*/) {
    if (scale_.isEmpty()) return;
    const bool isYesOrNo = scale_.measure() == Measure::NonFinite;
    const QString low = isYesOrNo ? tr("none") : formatMeasure(scale_.measure(), scale_.low());
    const QString high = isYesOrNo ? tr("some") : formatMeasure(scale_.measure(), scale_.high());
    QPainter painter(this);
    painter.setPen(palette().placeholderText().color());
    painter.drawText(rect(), Qt::AlignLeft | Qt::AlignVCenter, low);
    painter.drawText(rect(), Qt::AlignRight | Qt::AlignVCenter, high);

    constexpr int kGap = 6;
    constexpr int kBarHeight = 10;
    const int left = fontMetrics().horizontalAdvance(low) + kGap;
    const int length = width() - left - fontMetrics().horizontalAdvance(high) - kGap;
    for (int x = 0; x < length; ++x) {
        const QColor color =
            isYesOrNo ? scale_.colorOf(2 * x < length ? 0 : 1) : rampColor(static_cast<double>(x) / length);
        painter.fillRect(left + x, (height() - kBarHeight) / 2, 1, kBarHeight, color);
    }
}

}  // namespace lens::ui
