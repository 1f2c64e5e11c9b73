#pragma once

#include <QComboBox>

#include "ui/compare/step_comparison.h"
#include "ui/overview/finding_lines.h"
#include "ui/run/curve_plot.h"
#include "ui/run/map_plot.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// When a run went wrong: the trainer's curves, the map of layers by steps, and the selected tensor's curve.
class RunPage : public QWidget {
    Q_OBJECT

public:
    explicit RunPage(RunWatch& watch);

    void select(const std::string& name);

signals:
    void comparisonWanted(const lens::ui::LayerQuestion& question);
    /// At that step, if there is one.
    void stepsWanted(std::optional<size_t> step);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void layOutRun();
    void arrange();
    void showMap(const LayerMapPtr& map);
    void showLog();
    void showTensorCurve();
    void showAllSteps();
    void showBasis();
    void showUnderPlots(const QString& hover);
    void showFindingOf(const std::string& name);
    void compareAt(MapPlot::Spot spot, std::optional<size_t> tensor);

    RunWatch& watch_;
    std::string selected_;
    bool isMovedByUser_ = false;
    JobRunner arranger_;

    QComboBox* measure_ = new QComboBox;
    ScaleLegend* legend_ = new ScaleLegend;
    ElidedLabel* basis_ = new ElidedLabel(LabelStyle::Muted);
    QPushButton* readAll_ = new QPushButton;
    QPushButton* showAll_ = new QPushButton(tr("Show the saved steps"));
    ElidedLabel* noLog_ = new ElidedLabel(LabelStyle::Muted);
    CurvePlot* loss_ = new CurvePlot;
    CurvePlot* gradientNorm_ = new CurvePlot;
    CurvePlot* learningRate_ = new CurvePlot;
    MapPlot* map_ = new MapPlot;
    CurvePlot* tensorCurve_ = new CurvePlot;
    ElidedLabel* underPlots_ = new ElidedLabel(LabelStyle::Muted);
    FindingLines* findings_ = new FindingLines(3);
    ProgressStrip* progress_;
};

}  // namespace lens::ui
