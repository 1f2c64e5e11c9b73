#pragma once

#include <QComboBox>

#include "ui/bridge/examination.h"
#include "ui/overview/breakdown.h"
#include "ui/overview/finding_lines.h"
#include "ui/overview/grid_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// The whole model at a glance: its grid, where its parameters and bytes go, and the findings that matter.
class OverviewPage : public QWidget {
    Q_OBJECT

public:
    explicit OverviewPage(Examination& examination);

    /// Null for none.
    void select(const TensorInfo* tensor);
    /// "From checkpoint-16", once there is a comparison.
    void setComparedWith(const QString& name);

signals:
    void tensorChosen(const std::string& name);
    void tensorActivated();
    void measureChosen(lens::ui::Measure measure);
    void comparisonWanted();
    void findingsWanted();
    void shardsWanted();

private:
    void layOutPage();
    void connectRounding();
    void showReadings();
    void arrange();
    void showMeasure();
    void askForRounding(Overview::Effort effort);
    void showBasis();
    void showBasisOfRounding();
    void showBasisText(const QString& text);
    void showUnderGrid(const QString& hover);
    void choose(int tensor);
    Measure measure() const { return kMeasures[measure_->currentIndex()]; }

    Examination& examination_;
    DocumentPtr document_;
    int selected_ = -1;
    QString comparedWith_;
    QString fault_;
    QString roundingFault_;
    QComboBox* measure_ = new QComboBox;
    QComboBox* precision_ = new QComboBox;
    ScaleLegend* legend_ = new ScaleLegend;
    ElidedLabel* basis_ = new ElidedLabel(LabelStyle::Muted);
    QPushButton* readAll_ = new QPushButton;
    QPushButton* compare_ = new QPushButton;
    ProgressStrip* progress_;
    ProgressStrip* roundingProgress_;
    Notice* refusal_ = new Notice;
    GridView* grid_ = new GridView;
    ElidedLabel* underGrid_ = new ElidedLabel(LabelStyle::Muted);
    Breakdown* parameters_;
    Breakdown* bytes_;
    FindingLines* findings_ = new FindingLines(4);
    JobRunner arranger_;
};

}  // namespace lens::ui
