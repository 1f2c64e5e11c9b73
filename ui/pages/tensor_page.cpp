#include "ui/pages/tensor_page.h"

#include <QMenu>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString titleOfState(const TensorInfo& tensor, State state) {
    switch (state) {
        case State::Weights:
            return tensor.isMaster ? TensorPage::tr("Master weights") : TensorPage::tr("Weights");
        case State::Module: return TensorPage::tr("%1 copy").arg(toQt(nameOf(tensor.formOf(state).dtype)));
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
    connect(&measurer_, &JobRunner::failed, this, [this](const Finding& fault) {
        statistics_->showStatus(tr("Cannot be read"));
        underMap_->setText(messageWithControls(fault));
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
    for (const double fraction : Picture::kFractions) {
        scale->addItem(fraction == 1 ? tr("Full range") : tr("%1th percentile").arg(100 * fraction));
    }
    connect(scale, &QComboBox::currentIndexChanged, heatMap_, &HeatMap::setSpan);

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

void TensorPage::showTensor(DocumentPtr document, const TensorInfo* tensor) {
    document_ = std::move(document);
    tensor_ = tensor;
    name_->setText(tensor != nullptr ? toQt(tensor->name) : tr("Choose a tensor in the tree"));
    const QSignalBlocker quiet(state_);
    state_->clear();
    for (const State state : kStates) {
        if (tensor == nullptr || !tensor->has(state)) continue;
        state_->addItem(titleOfState(*tensor, state), static_cast<int>(state));
    }
    state_->setCurrentIndex(std::max(state_->findData(static_cast<int>(preferredState_)), 0));
    state_->setEnabled(state_->count() > 1);
    showState();
}

void TensorPage::showState() {
    measurer_.abandon();
    histogram_->showHistogram({}, false);
    statistics_->showStatus({});
    facts_->clear();
    if (tensor_ == nullptr) return heatMap_->showTensor({});

    const auto state = static_cast<State>(state_->currentData().toInt());
    const TensorHandle shown{document_->checkpoint(), {tensor_->name, state}, tensor_->formOf(state)};
    heatMap_->showTensor(shown);

    std::vector<std::string> facts{formatShape(shown.form.shape), std::string(nameOf(shown.form.dtype)),
                                   plural(shown.form.count(), "element")};
    for (const std::string& mark : tensor_->marksInFull()) facts.push_back(mark);
    facts_->setText(toQt(separatedBy(facts, " · ")));
    if (shown.form.isLost) return;
    statistics_->showStatus(tr("Reading…"));
    measure(shown, true);
}

void TensorPage::measure(const TensorHandle& tensor, bool mayBeSampled) {
    const auto ask = [tensor, mayBeSampled](Job& job) {
        return tensor.checkpoint->service().measure(tensor.ref(), mayBeSampled, job);
    };
    measurer_.run(ask, [this, tensor](Measurement measured) {
        statistics_->showStatistics(measured.statistics, measured.isSampled);
        histogram_->showHistogram(std::move(measured.histogram), isFloating(tensor.form.dtype));
        if (measured.statistics.finite.count == 0) histogram_->setMessage(tr("No finite values"));
        if (measured.isSampled) measure(tensor, false);
    });
}

}  // namespace lens::ui
