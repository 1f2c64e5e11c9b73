#pragma once

#include "ui/plots/plot.h"

namespace lens::ui {

/// A vector's values against their indices.
class LinePlot : public Plot {
    Q_OBJECT

public:
    LinePlot();

    /// Whether it is a vector, and short enough to be drawn value by value.
    static bool canShow(const TensorForm& form);
    /// Nothing clears the plot.
    void showVector(const std::optional<TensorHandle>& vector);

signals:
    void hovered(const QString& description);

protected:
    void recolor() override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    void showValues(std::vector<double> values);
    void showAll();

    std::vector<double> values_;
    QCPGraph* line_ = addGraph();
    QCPGraph* nonFinite_ = addGraph();
    JobRunner reader_;
};

}  // namespace lens::ui
