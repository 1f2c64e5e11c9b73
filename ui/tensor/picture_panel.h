#pragma once

#include <QCheckBox>
#include <QComboBox>

#include "ui/plots/heat_map.h"
#include "ui/plots/histogram_plot.h"
#include "ui/plots/line_plot.h"
#include "ui/tensor/statistics_panel.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// A tensor as a heat map or a line, over its histogram and statistics.
class PicturePanel : public QWidget {
public:
    PicturePanel();

    /// Nothing clears the panel.
    void showTensor(std::optional<TensorHandle> tensor);
    Plot& picture();
    Plot& histogram() { return *histogram_; }

private:
    QLayout* buildControls();
    void showPicture();
    void showUnderPicture(const QString& hover);
    void measure(const TensorHandle& tensor, bool mayBeSampled);

    std::optional<TensorHandle> tensor_;
    QComboBox* pooling_ = new QComboBox;
    QComboBox* span_ = new QComboBox;
    QCheckBox* asLine_ = new QCheckBox(tr("As a line"));
    QCheckBox* ranks_ = new QCheckBox(tr("Rank boundaries"));
    HeatMap* heatMap_ = new HeatMap(HeatMap::Setting::Alone);
    LinePlot* line_ = new LinePlot;
    ElidedLabel* underPicture_ = new ElidedLabel(LabelStyle::Muted);
    HistogramPlot* histogram_ = new HistogramPlot;
    StatisticsPanel* statistics_ = new StatisticsPanel;
    JobRunner measurer_;
};

}  // namespace lens::ui
