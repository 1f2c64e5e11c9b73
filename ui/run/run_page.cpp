#include "ui/run/run_page.h"

#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

QList<QCPGraphData> pointsOf(const TrainingLog::Curve& curve) {
    QList<QCPGraphData> points;
    points.reserve(std::ssize(curve));
    for (const auto& [step, value] : curve) points << QCPGraphData(static_cast<double>(step), value);
    return points;
}

std::vector<StepSpan> gapsInLog(const LayerMap& map) {
    std::vector<StepSpan> gaps;
    for (const auto& [finding, step] : map.history->run.findings) {
        if (finding.code == Code::LogGap && !map.history->run.steps[*step].loss)
            gaps.push_back(map.spans[*step]);
    }
    return gaps;
}

/// The first jump is what the page is for, and then the worst of the rest.
Findings findingsToShow(const History& history) {
    Findings findings;
    for (const RunFinding& found : history.findings) findings.push_back(found.finding);
    sortWorstFirst(findings);
    const auto jump = std::ranges::find(findings, Code::Jump, &Finding::code);
    if (jump != findings.end()) std::rotate(findings.begin(), jump, jump + 1);
    return findings;
}

}  // namespace

RunPage::RunPage(RunWatch& watch) : watch_(watch), progress_(new ProgressStrip(watch.reader(), tr("Stop"))) {
    identify(measure_, "runMeasure", tr("Colour by"));
    identify(loss_, "loss", tr("Loss"));
    identify(gradientNorm_, "gradientNorm", tr("Gradient norm"));
    identify(learningRate_, "learningRate", tr("Learning rate"));
    identify(map_, "layerMap", tr("The layers, step by step"));
    identify(tensorCurve_, "tensorCurve", tr("The selected tensor, step by step"));
    basis_->setObjectName("runBasis");
    readAll_->setObjectName("readRun");
    noLog_->setObjectName("noLog");
    measure_->addItems({tr("Change"), tr("Norm")});
    measure_->setItemData(0, tr("Of the layer's most changed tensor, relative to the step before"),
                          Qt::ToolTipRole);
    measure_->setItemData(1, tr("Of all the layer's weights"), Qt::ToolTipRole);
    layOutRun();

    for (StepPlot* plot :
         std::initializer_list<StepPlot*>{loss_, gradientNorm_, learningRate_, map_, tensorCurve_}) {
        if (plot != map_) plot->shareAxisWith(*map_);
        connect(plot, &StepPlot::hovered, this, &RunPage::showUnderPlots);
        connect(plot, &StepPlot::movedByUser, this, [this] {
            isMovedByUser_ = true;
            showAll_->show();
        });
    }
    connect(&watch, &RunWatch::changed, this, &RunPage::arrange);
    connect(&watch, &RunWatch::readingBegan, this, [this] { progress_->begin(tr("Reading the weights")); });
    connect(measure_, &QComboBox::currentIndexChanged, this, &RunPage::arrange);
    connect(readAll_, &QPushButton::clicked, &watch, &RunWatch::readAllWeights);
    connect(showAll_, &QPushButton::clicked, this, &RunPage::showAllSteps);
    connect(map_, &MapPlot::cellChosen, this,
            [this](MapPlot::Spot spot) { compareAt(spot, map_->map()->cellAt(spot.row, spot.step).tensor); });
    connect(findings_, &FindingLines::tensorWanted, this, &RunPage::showFindingOf);
    connect(findings_, &FindingLines::allFindingsWanted, this, [this] {
        const std::vector<RunFinding>& findings = map_->map()->history->findings;
        const auto grave = std::ranges::find_if(findings, [](const RunFinding& found) {
            return found.finding.code != Code::Jump && found.finding.severity != Severity::Note;
        });
        emit stepsWanted(grave != findings.end() ? grave->step : findings.front().step);
    });
}

void RunPage::layOutRun() {
    auto* label = new QLabel(tr("&Colour by"));
    label->setBuddy(measure_);
    basis_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    auto* controls = new QHBoxLayout;
    controls->addWidget(label);
    controls->addWidget(measure_);
    controls->addSpacing(6);
    controls->addWidget(legend_);
    controls->addWidget(basis_, 1);
    controls->addWidget(showAll_);
    controls->addWidget(readAll_);

    tensorCurve_->labelSteps();
    auto* plots = new QVBoxLayout;
    plots->setSpacing(0);
    plots->addWidget(loss_, 5);
    plots->addWidget(gradientNorm_, 4);
    plots->addWidget(learningRate_, 4);
    plots->addWidget(map_, 14);
    plots->addWidget(tensorCurve_, 6);

    auto* layout = new QVBoxLayout(this);
    layout->addLayout(controls);
    layout->addWidget(noLog_);
    layout->addLayout(plots, 1);
    layout->addWidget(underPlots_);
    layout->addWidget(findings_);
    layout->addWidget(progress_);
}

void RunPage::select(const std::string& name) {
    selected_ = name;
    if (isVisible() && map_->map()) showTensorCurve();
}

void RunPage::showEvent(QShowEvent* /*event*/) {
    arrange();
}

void RunPage::arrange() {
    showBasis();
    if (!watch_.history()) {
        arranger_.abandon();
        isMovedByUser_ = false;
        return showMap(nullptr);
    }
    if (!isVisible()) return;
    const auto work = [history = watch_.history(), measure = RunMeasure{measure_->currentIndex()}](
                          Job& /*job*/) { return LayerMap::of(history, measure); };
    arranger_.run(work, [this](const LayerMapPtr& map) { showMap(map); });
}

void RunPage::showMap(const LayerMapPtr& map) {
    const bool wasEmpty = map_->map() == nullptr;
    map_->showMap(map);
    legend_->showScale(map_->scale());
    const bool hasRows = map && !map->rows.empty();
    tensorCurve_->setVisible(hasRows);
    if (!map) {
        for (QWidget* part : std::initializer_list<QWidget*>{loss_, gradientNorm_, learningRate_, noLog_,
                                                             findings_, showAll_})
            part->hide();
        underPlots_->clear();
        return map_->setMessage(watch_.fault().isEmpty() ? tr("Listing the steps…")
                                                         : tr("The run cannot be listed"));
    }
    map_->setMessage(hasRows                   ? QString()
                     : map->history->isExact() ? tr("No step can be read")
                                               : tr("Sampling…"));
    if (!isMovedByUser_) showAllSteps();
    showLog();
    showTensorCurve();
    map_->setOrigin({measure_->currentText(), toQt(map->history->run.name()), tr("all steps")});
    findings_->showFindings(findingsToShow(*map->history), [&map](const std::string& name) {
        const std::optional<size_t> tensor = map->findTensor(name);
        return tensor && map->rowOf(*tensor);
    });
    showBasis();
    if (wasEmpty) showUnderPlots({});
}

void RunPage::showLog() {
    const LayerMap& map = *map_->map();
    const TrainingLog& log = map.history->run.log;
    const auto show = [&](CurvePlot& plot, const QString& title, const TrainingLog::Curve& line,
                          const TrainingLog::Curve& dots) {
        plot.setVisible(map.isBySteps && !line.empty());
        plot.setOrigin({title, toQt(map.history->run.name()), tr("all steps")});
        plot.showCurve({title, pointsOf(line), pointsOf(dots), gapsInLog(map)}, map.spans);
    };
    show(*loss_, log.evaluationLoss.empty() ? tr("Loss") : tr("Loss (◇ in evaluation)"), log.loss,
         log.evaluationLoss);
    show(*gradientNorm_, tr("Gradient norm"), log.gradientNorm, {});
    show(*learningRate_, tr("Learning rate"), log.learningRate, {});
    noLog_->setText(map.isBySteps ? tr("No loss to show: no trainer_state.json has logged any.")
                                  : tr("The saves have no clear step numbers, so the axis counts them."));
    noLog_->setVisible(loss_->isHidden());
}

void RunPage::showTensorCurve() {
    const LayerMap& map = *map_->map();
    const bool isOfChange = map.measure == RunMeasure::Change;
    const std::optional<size_t> tensor = map.findTensor(selected_);
    CurvePlot::Curve curve{(isOfChange ? tr("Change of %1") : tr("Norm of %1")).arg(toQt(selected_))};
    if (!tensor) curve.title = tr("Select a weight in the tree for its own curve");
    for (size_t step = 0; tensor && step < map.spans.size(); ++step) {
        const StepTrace* trace = map.history->steps[step].get();
        if (trace == nullptr) continue;
        const TensorTrace at = trace->of(*tensor);
        const double value = isOfChange && !std::isinf(at.norm) ? at.change : at.norm;
        if (!std::isnan(value)) {
            curve.line << QCPGraphData(map.spans[step].to, value);
        } else if (step > 0 || std::isnan(at.norm)) {
            curve.gaps.push_back(map.spans[step]);
        }
    }
    tensorCurve_->setOrigin({curve.title, toQt(map.history->run.name()), tr("all steps")});
    tensorCurve_->showCurve(std::move(curve), map.spans);
}

void RunPage::showAllSteps() {
    isMovedByUser_ = false;
    showAll_->hide();
    if (!map_->map() || map_->map()->spans.empty()) return;
    const std::vector<StepSpan>& spans = map_->map()->spans;
    const double room = (spans.back().to - spans.front().from) / 200;  // for the last step's dot
    map_->xAxis->setRange(spans.front().from, spans.back().to + room);
    map_->replot(QCustomPlot::rpQueuedReplot);
}

/// Says what the colours rest on, and offers what would make them better.
void RunPage::showBasis() {
    const HistoryPtr& history = watch_.history();
    if (!watch_.isReadingAll()) progress_->hide();
    const bool isSampled = history && std::ranges::count(history->steps, nullptr) == 0;
    readAll_->setVisible(isSampled && !history->isExact() && !watch_.reader().isBusy());
    if (isSampled) readAll_->setText(tr("Read all %1").arg(toQt(formatBytes(watch_.weightBytes()))));

    QString basis = isSampled ? tr("From samples") : tr("Sampling…");
    if (isSampled && history->isExact() && map_->map() && map_->map()->history->isExact())
        basis = tr("Exact");
    if (history) basis.prepend(toQt(plural(std::ssize(history->steps), "step")) + " · ");
    basis_->setText(watch_.fault().isEmpty() ? basis : watch_.fault());
    basis_->setToolTip(asTooltip(basis_->text()));
}

void RunPage::showUnderPlots(const QString& hover) {
    const bool isAlone = map_->map() && map_->map()->spans.size() == 1;
    const QString hint = isAlone ? tr("No other step lies beside this one.")
                                 : tr("Click a cell to compare its two steps at that layer. Scroll to zoom.");
    underPlots_->setText(hover.isEmpty() ? hint : hover);
}

void RunPage::showFindingOf(const std::string& name) {
    const LayerMap& map = *map_->map();
    const auto found = std::ranges::find_if(map.history->findings, [&name](const RunFinding& one) {
        return one.step && !one.finding.tensors.empty() && one.finding.tensors[0] == name;
    });
    const std::optional<size_t> tensor = map.findTensor(name);
    compareAt({*map.rowOf(*tensor), *found->step}, tensor);
}

void RunPage::compareAt(MapPlot::Spot spot, std::optional<size_t> tensor) {
    const LayerMap& map = *map_->map();
    const History& history = *map.history;
    const auto isReadable = [&history](size_t step) {
        return history.steps[step] && history.steps[step]->basis != StepTrace::Basis::Gap;
    };
    if (!isReadable(spot.step)) return emit stepsWanted(spot.step);
    // The first step has only a later one to go with.
    std::optional<size_t> other;
    for (size_t step = 0; step < history.steps.size(); ++step) {
        if (isReadable(step) && (step < spot.step || (step > spot.step && !other))) other = step;
    }
    if (!other) return emit stepsWanted(spot.step);

    const LayerMap::Row& row = map.rows[spot.row];
    LayerQuestion question{.earlier = history.run.steps[std::min(spot.step, *other)].save,
                           .later = history.run.steps[std::max(spot.step, *other)].save,
                           .layer = {row.title},
                           .tensor = history.tensors[tensor.value_or(row.tensors.front())].name};
    for (const size_t member : row.tensors) question.layer.names.push_back(history.tensors[member].name);
    emit comparisonWanted(question);
}

}  // namespace lens::ui
