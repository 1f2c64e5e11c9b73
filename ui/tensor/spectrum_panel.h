#pragma once

#include "ui/plots/bar_plot.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// The largest singular values of a matrix or of a difference, and how much of it they make up.
class SpectrumPanel : public QWidget {
public:
    SpectrumPanel();

    /// Nothing clears the panel.
    void showTensor(const std::optional<ShownTensor>& shown);
    Plot& plot() { return *plot_; }

private:
    void showSpectrum(const SingularValues& found);

    JobRunner finder_;
    BarPlot* plot_ = new BarPlot;
    QLabel* summary_ = plainLabel();
    ProgressStrip* progress_ = new ProgressStrip(finder_);
};

}  // namespace lens::ui
