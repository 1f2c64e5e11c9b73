#include "ui/pages/tensor_page.h"

#include <QMenu>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/model/derived.h"
#include "core/model/summary.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString titleOfState(const Tensor& tensor, State state) {
    switch (state) {
        case State::Weights:
            return tensor.group >= 0 && tensor.states[State::Module] != tensor.states[state]
                       ? TensorPage::tr("Master weights")
                       : TensorPage::tr("Weights");
        case State::Module: return TensorPage::tr("%1 copy").arg(toQt(nameOf(tensor.states[state]->dtype())));
        default: return TensorPage::tr("Adam's %1").arg(toQt(nameOf(state)));
    }
}

}  // namespace

TensorPage::TensorPage() {
    name_->setObjectName("tensorName");
    heatMap_->setObjectName("heatMap");

    underMap_->setObjectName("underMap");
    histogram_->setObjectName("histogram");

    auto* below = new QHBoxLayout;
    below->addWidget(histogram_, 1);
    below->addWidget(statistics_);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(name_);
    layout->addWidget(facts_);
    layout->addLayout(buildControls());
    layout->addWidget(heatMap_, 5);
    layout->addWidget(underMap_);
    layout->addLayout(below, 2);

    const auto showUnderMap = [this](const QString& hover) {
        const QString status = heatMap_->status();
        underMap_->setText(!hover.isEmpty() || status.isEmpty()
                               ? hover
                               : status + tr(" · scroll to zoom, double-click to reset"));
    };
    connect(heatMap_, &HeatMap::hovered, this, showUnderMap);
    connect(heatMap_, &HeatMap::pictureChanged, this, [showUnderMap] { showUnderMap({}); });
    connect(&measurer_, &JobRunner::failed, this, [this](const QString& fault) {
        statistics_->showStatus(tr("Cannot be read"));
        underMap_->setText(fault);
    });
    showTensor(nullptr, nullptr);
}

QLayout* TensorPage::buildControls() {
    state_->setObjectName("state");
    state_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(state_, &QComboBox::currentIndexChanged, this, [this] {
        preferredState_ = static_cast<State>(state_->currentData().toInt());
        showState();
    });

    auto* scale = new QComboBox;
    scale->setToolTip(tr("What the colours span. A percentile lets the bulk show despite outliers."));
    scale->addItem(tr("Full range"), 1.0);
    scale->addItem(tr("99.9th percentile"), 0.999);
    scale->addItem(tr("99th percentile"), 0.99);
    scale->addItem(tr("90th percentile"), 0.9);
    connect(scale, &QComboBox::currentIndexChanged, this,
            [this, scale] { heatMap_->setPercentile(scale->currentData().toDouble()); });

    auto* ranks = new QCheckBox(tr("Rank boundaries"));
    ranks->setObjectName("rankBoundaries");
    connect(ranks, &QCheckBox::toggled, heatMap_, &HeatMap::showRankEdges);
    auto* logCounts = new QCheckBox(tr("Log counts"));
    logCounts->setObjectName("logCounts");
    connect(logCounts, &QCheckBox::toggled, histogram_, &HistogramPlot::useLogCounts);

    auto* save = new QPushButton(tr("Save PNG"));
    save->setMenu(new QMenu(save));
    save->menu()->addAction(tr("Heat map…"), heatMap_, &Plot::askToSave);
    save->menu()->addAction(tr("Histogram…"), histogram_, &Plot::askToSave);

    auto* controls = new QHBoxLayout;
    for (QWidget* control : std::initializer_list<QWidget*>{state_, scale, ranks, logCounts})
        controls->addWidget(control);
    controls->addStretch();
    controls->addWidget(save);
    return controls;
}

void TensorPage::showTensor(CheckpointPtr checkpoint, const Tensor* tensor) {
    checkpoint_ = std::move(checkpoint);
    tensor_ = tensor;
    name_->setText(tensor != nullptr ? toQt(tensor->name) : tr("Choose a tensor in the tree"));
    const QSignalBlocker quiet(state_);
    state_->clear();
    for (const State state : kStates) {
        if (tensor == nullptr || !tensor->states[state] ||
            (state == State::Module && !tensor->hasSeparateModuleCopy()))
            continue;
        state_->addItem(titleOfState(*tensor, state), static_cast<int>(state));
    }
    state_->setCurrentIndex(std::max(state_->findData(static_cast<int>(preferredState_)), 0));
    state_->setEnabled(state_->count() > 1);
    showState();
}

void TensorPage::showState() {
    const SourcePtr source =
        tensor_ != nullptr ? tensor_->states[static_cast<State>(state_->currentData().toInt())] : nullptr;
    measurer_.abandon();
    heatMap_->showSource(source, checkpoint_);
    histogram_->showHistogram({}, false);
    statistics_->showStatus({});
    facts_->clear();
    if (!source) return;

    std::vector<std::string> facts{formatShape(source->shape()), std::string(nameOf(source->dtype())),
                                   plural(source->count(), "element")};
    for (const std::string& mark : marksOf(*tensor_))
        facts.push_back(mark == "tied" ? "tied to " + tensor_->owner : mark);
    facts_->setText(toQt(join(facts, " · ")));
    if (source->firstLoss() != nullptr) return;
    statistics_->showStatus(tr("Reading…"));
    measure(source, thinnedOut(source) != source);
}

void TensorPage::measure(const SourcePtr& source, bool isSampled) {
    measurer_.run(
        [measured = isSampled ? thinnedOut(source) : source](Job& job) {
            const Statistics statistics = statisticsOf(*measured, job);
            return std::pair(statistics, histogramOf(*measured, statistics, job));
        },
        [this, source, isSampled](std::pair<Statistics, Histogram> result) {
            statistics_->showStatistics(result.first, isSampled);
            histogram_->showHistogram(std::move(result.second), isFloating(source->dtype()));
            if (result.first.finite.count == 0) histogram_->setMessage(tr("No finite values"));
            if (isSampled) measure(source, false);
        });
}

}  // namespace lens::ui
