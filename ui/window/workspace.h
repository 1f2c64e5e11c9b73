#pragma once

#include <QSplitter>
#include <QTabWidget>

#include "ui/bridge/examination.h"
#include "ui/bridge/run_watch.h"

class QLabel;
class QPushButton;

namespace lens::ui {

class ComparePage;
class ConfigPage;
class FindingsPage;
class HealthBadge;
class OverviewPage;
class RunPage;
class ShardsPage;
class SharedPage;
class StepsPage;
class TensorPage;
class TreePanel;

/// An open checkpoint: the summary line, the tree, and the pages beside it, which share one selection.
class Workspace : public QWidget {
    Q_OBJECT

public:
    Workspace();

    void showDocument(DocumentPtr document);
    void compareWith(const fs::path& other);
    void compareSelected();
    void runCheck();

    /// Null while nothing is open.
    const ReadingsPtr& readings() const { return examination_->readings(); }
    TreePanel& tree() { return *tree_; }
    SharedPage& sharedPage() { return *shared_; }
    FindingsPage& findingsPage() { return *findings_; }
    StepsPage& stepsPage() { return *steps_; }
    RunWatch& runWatch() { return *runWatch_; }
    QSplitter& splitter() { return *splitter_; }
    QTabWidget& pages() { return *pages_; }

signals:
    void pythonWanted(const lens::TensorKey& tensor);
    void readingsChanged();
    void intactStepWanted();
    /// With something that the user must choose.
    void comparisonWanted();

private:
    void layOutWorkspace();
    void shareSelection();
    void connectComparison();
    void connectRun();
    void showReadings();

    DocumentPtr document_;
    bool returnsToOverview_ = false;
    Examination* examination_ = new Examination;
    RunWatch* runWatch_ = new RunWatch;
    QLabel* summary_;
    HealthBadge* health_;
    QPushButton* intactStep_;
    TreePanel* tree_;
    OverviewPage* overview_;
    TensorPage* tensor_;
    SharedPage* shared_;
    ShardsPage* shards_;
    RunPage* run_;
    StepsPage* steps_;
    FindingsPage* findings_;
    ConfigPage* config_;
    ComparePage* compare_;
    QTabWidget* pages_ = new QTabWidget;
    QSplitter* splitter_ = new QSplitter;
};

}  // namespace lens::ui
