#include "ui/window/workspace.h"

#include "core/base/text.h"
#include "ui/bridge/steps.h"
#include "ui/bridge/strings.h"
#include "ui/compare/compare_page.h"
#include "ui/compare/shared_page.h"
#include "ui/overview/overview_page.h"
#include "ui/pages/config_page.h"
#include "ui/pages/findings_page.h"
#include "ui/pages/tree_panel.h"
#include "ui/run/run_page.h"
#include "ui/run/steps_page.h"
#include "ui/shards/shards_page.h"
#include "ui/tensor/tensor_page.h"
#include "ui/widgets/identity.h"
#include "ui/window/health_badge.h"

namespace lens::ui {

Workspace::Workspace()
    : summary_(plainLabel()),
      health_(new HealthBadge),
      intactStep_(new QPushButton(tr("Open the nearest intact step"))),
      tree_(new TreePanel),
      overview_(new OverviewPage(*examination_)),
      tensor_(new TensorPage),
      shared_(new SharedPage),
      shards_(new ShardsPage),
      run_(new RunPage(*runWatch_)),
      steps_(new StepsPage(*runWatch_)),
      findings_(new FindingsPage(*examination_)),
      config_(new ConfigPage),
      compare_(new ComparePage) {
    layOutWorkspace();
    examination_->setParent(this);  // last, so that they outlive the pages
    runWatch_->setParent(this);
    shareSelection();
    connectComparison();
    connectRun();

    const auto showFindings = [this] { pages_->setCurrentWidget(findings_); };
    connect(examination_, &Examination::changed, this, &Workspace::showReadings);
    connect(health_, &QPushButton::clicked, this, showFindings);
    connect(intactStep_, &QPushButton::clicked, this, &Workspace::intactStepWanted);
    connect(overview_, &OverviewPage::findingsWanted, this, showFindings);
    connect(overview_, &OverviewPage::shardsWanted, this, [this] { pages_->setCurrentWidget(shards_); });
    connect(overview_, &OverviewPage::measureChosen, this,
            [this](Measure measure) { tree_->columns().followMeasure(measure); });
    connect(shared_, &SharedPage::driftsFound, examination_, &Examination::setDrifts);
    connect(findings_, &FindingsPage::fileWanted, tree_, &TreePanel::revealFile);
}

void Workspace::layOutWorkspace() {
    summary_->setObjectName("summary");
    health_->setObjectName("health");
    intactStep_->setObjectName("intactStep");
    identify(pages_, "pages", tr("Pages"));
    pages_->tabBar()->setAccessibleName(tr("Pages"));
    pages_->setDocumentMode(true);
    pages_->addTab(overview_, tr("Overview"));
    pages_->addTab(tensor_, tr("Tensor"));
    pages_->addTab(shared_, tr("Shared weights"));
    pages_->addTab(shards_, tr("Shards"));
    pages_->addTab(run_, tr("Run"));
    pages_->addTab(steps_, tr("Steps"));
    pages_->addTab(findings_, tr("Findings"));
    pages_->addTab(config_, tr("Config"));
    pages_->addTab(compare_, tr("Compare"));
    pages_->setTabVisible(pages_->indexOf(compare_), false);
    // Whatever a page holds, it must not push the export's bar off a small screen.
    pages_->setMinimumSize(560, 260);
    splitter_->addWidget(tree_);
    splitter_->addWidget(pages_);
    splitter_->setChildrenCollapsible(false);
    splitter_->setHandleWidth(8);
    splitter_->setSizes({3900, 6100});

    auto* header = new QHBoxLayout;
    header->addWidget(summary_, 1);
    header->addWidget(intactStep_);
    header->addWidget(health_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(header);
    layout->addWidget(splitter_, 1);
}

/// The tree keeps the selection. Pages ask it to choose a tensor, and all hear which it has chosen.
void Workspace::shareSelection() {
    connect(tree_, &TreePanel::tensorChosen, this, [this](const TensorInfo* tensor) {
        overview_->select(tensor);
        tensor_->showTensor(tensor);
        shards_->select(tensor);
        run_->select(tensor->isAlias() ? tensor->owner : tensor->name);
        compare_->select(tensor->name);
    });
    connect(overview_, &OverviewPage::tensorChosen, tree_, &TreePanel::revealTensor);
    connect(shards_, &ShardsPage::tensorChosen, tree_, &TreePanel::revealTensor);
    connect(compare_, &ComparePage::tensorChosen, tree_, &TreePanel::revealTensor);

    connect(tensor_, &TensorPage::pythonWanted, this, &Workspace::pythonWanted);
    const auto showTensorPage = [this] { pages_->setCurrentWidget(tensor_); };
    connect(tree_, &TreePanel::tensorActivated, this, showTensorPage);
    connect(overview_, &OverviewPage::tensorActivated, this, showTensorPage);
    connect(shards_, &ShardsPage::tensorActivated, this, showTensorPage);
    connect(findings_, &FindingsPage::tensorWanted, tree_, &TreePanel::revealTensor);
    connect(findings_, &FindingsPage::tensorWanted, this, showTensorPage);
}

void Workspace::connectComparison() {
    connect(tree_, &TreePanel::filterChanged, compare_, &ComparePage::setFilter);
    connect(compare_, &ComparePage::comparisonChanged, this, [this](const StepComparisonPtr& comparison) {
        const bool isOfOpenStep = comparison && comparison->document == document_;
        examination_->setChanges(isOfOpenStep ? comparison->changes : nullptr);
        const auto stepOf = [](const OpenCheckpointPtr& side) {
            return toQt(side->info().location.stepName());
        };
        if (isOfOpenStep)
            overview_->setComparedWith(tr("From %1 to %2").arg(stepOf(comparison->a), stepOf(comparison->b)));
    });
    // The page of the comparison shows its progress, and any failure; the Overview then takes over again.
    connect(overview_, &OverviewPage::comparisonWanted, this, [this] {
        const fs::path before = stepBefore(document_->info().location);
        if (before.empty()) {
            emit comparisonWanted();
        } else {
            compareWith(before);
        }
        returnsToOverview_ = !compare_->otherPath().empty();
    });
    connect(compare_, &ComparePage::comparisonChanged, this, [this](const StepComparisonPtr& comparison) {
        if (std::exchange(returnsToOverview_, false) && comparison && pages_->currentWidget() == compare_)
            pages_->setCurrentWidget(overview_);
    });
}

void Workspace::connectRun() {
    connect(pages_, &QTabWidget::currentChanged, runWatch_, [this] {
        runWatch_->setShown(pages_->currentWidget() == run_ || pages_->currentWidget() == steps_);
    });
    connect(run_, &RunPage::stepsWanted, this, [this](std::optional<size_t> step) {
        pages_->setCurrentWidget(steps_);
        if (step) steps_->showStep(*step);
    });
    connect(run_, &RunPage::comparisonWanted, this, [this](const LayerQuestion& question) {
        tree_->revealTensor(question.tensor);
        pages_->setTabVisible(pages_->indexOf(compare_), true);
        compare_->compareLayer(document_->checkpoint()->sharedService(), question);
        pages_->setCurrentWidget(compare_);
    });
}

void Workspace::showDocument(DocumentPtr document) {
    const DocumentPtr before = std::exchange(document_, std::move(document));
    const Location& location = document_->info().location;
    const bool isOfSameRun = before && areOfOneRun(before->info().location, location);
    // A comparison follows from step to step; if it was with the new step, the two change places.
    fs::path other = isOfSameRun ? compare_->otherPath() : fs::path();
    if (other == location.path) other = before->info().location.path;

    summary_->setText(toQt(separatedBy(document_->info().summary(), "  ·  ")));
    compare_->clear();
    examination_->begin(document_);
    shared_->showDocument(document_);
    config_->showDocument(document_);
    if (!isOfSameRun) pages_->setCurrentWidget(overview_);
    runWatch_->follow(document_->checkpoint());
    pages_->setTabVisible(pages_->indexOf(compare_), !other.empty());
    if (!other.empty()) compare_->follow(document_, other);
}

void Workspace::showReadings() {
    health_->showReadings(readings());
    tensor_->showReadings(readings());
    shards_->showReadings(readings());
    tree_->showReadings(readings());
    const bool hasOtherSteps = document_->info().location.steps.size() > 1;
    intactStep_->setVisible(hasOtherSteps && countOf(readings()->findings, Severity::Error) > 0);
    emit readingsChanged();
}

void Workspace::compareWith(const fs::path& other) {
    pages_->setTabVisible(pages_->indexOf(compare_), true);
    pages_->setCurrentWidget(compare_);
    compare_->compare(document_, other);
}

void Workspace::compareSelected() {
    tree_->askForSelection([this](const std::vector<const TensorInfo*>& selected) {
        if (selected.size() != 2) return;
        shared_->compare(*selected[0], *selected[1]);
        pages_->setCurrentWidget(shared_);
    });
}

void Workspace::runCheck() {
    pages_->setCurrentWidget(findings_);
    examination_->check();
}

}  // namespace lens::ui
