#pragma once

#include <QCheckBox>
#include <QComboBox>

#include "ui/pages/statistics_panel.h"
#include "ui/plots/heat_map.h"
#include "ui/plots/histogram_plot.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// One tensor: its heat map, histogram and statistics.
class TensorPage : public QWidget {
public:
    TensorPage();

    /// A null tensor clears the page.
    void showTensor(DocumentPtr document, const TensorInfo* tensor);

private:
    QLayout* buildControls();
    void showState();
    void measure(const TensorHandle& tensor, bool mayBeSampled);

    DocumentPtr document_;
    const TensorInfo* tensor_ = nullptr;
    State preferredState_ = State::Weights;
    ElidedLabel* name_ = new ElidedLabel(LabelStyle::Heading);
    ElidedLabel* facts_ = new ElidedLabel(LabelStyle::Muted);
    QComboBox* state_ = new QComboBox;
    HeatMap* heatMap_ = new HeatMap;
    ElidedLabel* underMap_ = new ElidedLabel(LabelStyle::Muted);
    HistogramPlot* histogram_ = new HistogramPlot;
    StatisticsPanel* statistics_ = new StatisticsPanel;
    JobRunner measurer_;
};

}  // namespace lens::ui
