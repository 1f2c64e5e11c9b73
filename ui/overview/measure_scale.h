#pragma once

#include <QWidget>

#include "ui/bridge/readings.h"

namespace lens::ui {

/// Which colour a measure's values get, given those of all tensors.
class MeasureScale {
public:
    MeasureScale() = default;
    MeasureScale(const Readings& readings, Measure measure);
    /// For positive values between those two; with none, `most` is zero.
    MeasureScale(Measure measure, double least, double most);

    Measure measure() const { return measure_; }
    bool isEmpty() const { return isEmpty_; }
    double low() const { return low_; }
    double high() const { return high_; }
    QColor colorOf(double value) const;

private:
    void span(double least, double most);
    bool isOfShares() const { return measure_ == Measure::Zeros || measure_ == Measure::NonFinite; }

    Measure measure_ = Measure::Deviation;
    bool isEmpty_ = true;
    double low_ = 0;
    double high_ = 1;
};

/// The scale's colours between its two ends.
class ScaleLegend : public QWidget {
public:
    void showScale(const MeasureScale& scale);
    QSize sizeHint() const override { return {230, fontMetrics().height()}; }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    MeasureScale scale_;
};

}  // namespace lens::ui
