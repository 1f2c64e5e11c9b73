#include "ui/overview/overview_page.h"

#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/steps.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {

OverviewPage::OverviewPage(Examination& examination)
    : examination_(examination),
      progress_(new ProgressStrip(examination.reader(), tr("Stop"))),
      roundingProgress_(new ProgressStrip(examination.rounder(), tr("Stop"))),
      parameters_(new Breakdown(formatCount)),
      bytes_(new Breakdown(formatBytes)) {
    identify(measure_, "measure", tr("Colour by"));
    identify(grid_, "grid", tr("The model's tensors, by layer and role"));
    basis_->setObjectName("basis");
    readAll_->setObjectName("readAll");
    compare_->setObjectName("compareForOverview");
    underGrid_->setObjectName("underGrid");
    parameters_->setObjectName("parameters");
    bytes_->setObjectName("bytes");
    for (const Measure one : kMeasures) {
        measure_->addItem(titleOf(one));
        measure_->setItemData(measure_->count() - 1, explanationOf(one), Qt::ToolTipRole);
    }
    layOutPage();
    connectRounding();

    connect(&examination, &Examination::changed, this, &OverviewPage::showReadings);
    connect(&examination, &Examination::readingBegan, this, [this] {
        fault_.clear();
        progress_->begin(tr("Reading the weights"));
        showBasis();
    });
    connect(&examination.reader(), &JobRunner::cancelled, this, &OverviewPage::showBasis);
    for (JobRunner* runner : {&examination.sampler(), &examination.reader()}) {
        connect(runner, &JobRunner::failed, this, [this](const Finding& fault) {
            fault_ = toQt(fault.message);
            showBasis();
        });
    }
    connect(measure_, &QComboBox::currentIndexChanged, this, [this] {
        askForRounding(Overview::Effort::Quick);
        showMeasure();
        emit measureChosen(measure());
    });
    connect(readAll_, &QPushButton::clicked, this, [this] {
        if (measure() == Measure::Rounding) return askForRounding(Overview::Effort::Exact);
        examination_.readAllWeights();
    });
    connect(compare_, &QPushButton::clicked, this, &OverviewPage::comparisonWanted);
    connect(grid_, &Canvas::tensorChosen, this, &OverviewPage::choose);
    connect(grid_, &Canvas::tensorActivated, this, &OverviewPage::tensorActivated);
    connect(grid_, &Canvas::hovered, this, &OverviewPage::showUnderGrid);
    connect(parameters_, &Breakdown::clicked, this,
            [this](const Portion& portion) { choose(portion.largestTensor); });
    connect(bytes_, &Breakdown::clicked, this, &OverviewPage::shardsWanted);
    connect(findings_, &FindingLines::allFindingsWanted, this, &OverviewPage::findingsWanted);
    connect(findings_, &FindingLines::tensorWanted, this, [this](const std::string& name) {
        emit tensorChosen(name);
        emit tensorActivated();
    });
}

void OverviewPage::connectRounding() {
    identify(precision_, "roundedTo", tr("The dtype to round to"));
    for (const Precision precision : kPrecisions)
        precision_->addItem(tr("in %1").arg(toQt(nameOf(precision))));
    precision_->setCurrentText(tr("in %1").arg(toQt(nameOf(DType::BF16))));
    refusal_->setObjectName("noRounding");
    refusal_->hide();
    precision_->hide();
    roundingProgress_->hide();
    connect(precision_, &QComboBox::currentIndexChanged, this,
            [this] { askForRounding(Overview::Effort::Quick); });
    connect(&examination_, &Examination::roundingBegan, this, [this] {
        roundingFault_.clear();
        roundingProgress_->begin(tr("Rounding the weights"));
        showBasis();
    });
    connect(&examination_.rounder(), &JobRunner::cancelled, this, &OverviewPage::showBasis);
    connect(&examination_.rounder(), &JobRunner::failed, this, [this](const Finding& fault) {
        roundingFault_ = toQt(fault.message);
        showMeasure();
    });
}

void OverviewPage::askForRounding(Overview::Effort effort) {
    if (document_ && measure() == Measure::Rounding)
        examination_.measureRounding(kPrecisions[precision_->currentIndex()], effort);
}

void OverviewPage::layOutPage() {
    auto* label = new QLabel(tr("&Colour by"));
    label->setBuddy(measure_);
    basis_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    auto* controls = new QHBoxLayout;
    controls->addWidget(label);
    controls->addWidget(measure_);
    controls->addWidget(precision_);
    controls->addSpacing(6);
    controls->addWidget(legend_);
    controls->addWidget(compare_);
    controls->addWidget(basis_, 1);
    controls->addWidget(readAll_);

    auto* beside = new QVBoxLayout;
    beside->addWidget(parameters_);
    beside->addSpacing(6);
    beside->addWidget(bytes_);
    beside->addStretch();
    auto* middle = new QHBoxLayout;
    middle->setSpacing(12);
    middle->addWidget(grid_, 1);
    middle->addLayout(beside);

    auto* layout = new QVBoxLayout(this);
    layout->addLayout(controls);
    layout->addWidget(refusal_);
    layout->addLayout(middle, 1);
    layout->addWidget(underGrid_);
    layout->addWidget(findings_);
    layout->addWidget(progress_);
    layout->addWidget(roundingProgress_);
}

void OverviewPage::select(const TensorInfo* tensor) {
    selected_ = tensor != nullptr ? document_->numberOf(*tensor) : -1;
    grid_->select(selected_);
    showUnderGrid({});
}

void OverviewPage::choose(int tensor) {
    emit tensorChosen(document_->tensors()[tensor].name);
}

void OverviewPage::setComparedWith(const QString& name) {
    comparedWith_ = name;
    if (document_) showBasis();
}

void OverviewPage::showReadings() {
    if (examination_.readings()->document != document_) {
        document_ = examination_.readings()->document;
        fault_.clear();
        grid_->showGrid({});
        select(nullptr);
        arrange();
        askForRounding(Overview::Effort::Quick);
    }
    findings_->showFindings(examination_.readings()->findings,
                            [this](const std::string& name) { return document_->find(name) != nullptr; });
    showMeasure();
}

void OverviewPage::arrange() {
    bytes_->showPortions(tr("%1 on disk"), portionsOfBytes(document_->info()));
    arranger_.run(
        [document = document_](Job& /*job*/) {
            return std::pair(ModelGrid::of(*document), portionsOfParameters(*document));
        },
        [this](std::pair<ModelGrid, std::vector<Portion>> arranged) {
            grid_->showGrid(std::move(arranged.first));
            parameters_->showPortions(tr("%1 parameters"), std::move(arranged.second));
        });
}

void OverviewPage::showMeasure() {
    if (!document_) return;
    const MeasureScale scale(*examination_.readings(), measure());
    grid_->showReadings(examination_.readings(), scale);
    legend_->showScale(scale);
    legend_->setHidden(scale.isEmpty());
    precision_->setVisible(measure() == Measure::Rounding);
    showBasis();
    showUnderGrid({});
}

/// Says what the colours rest on, and offers what would make them better.
void OverviewPage::showBasis() {
    const Readings& readings = *examination_.readings();
    const bool isExact = readings.overview && readings.overview->isExact;
    const bool isReading = examination_.reader().isBusy();
    const bool lacksComparison = measure() == Measure::Change && !readings.changes;
    if (!isReading) progress_->hide();
    if (!examination_.rounder().isBusy()) roundingProgress_->hide();
    readAll_->setText(tr("Read all %1").arg(toQt(formatBytes(document_->info().totals.weightBytes))));
    readAll_->setVisible(!isExact && !isReading && (readings.overview || !fault_.isEmpty()));
    compare_->setText(stepBefore(document_->info().location).empty() ? tr("Compare with…")
                                                                     : tr("Compare with the step before"));
    compare_->setVisible(lacksComparison);
    if (measure() == Measure::Rounding) return showBasisOfRounding();
    refusal_->hide();

    QString basis = isExact ? tr("Exact") : tr("From samples");
    if (measure() == Measure::UpdateSize)
        basis =
            legend_->isHidden() ? tr("Adam's state was not saved") : tr("In learning rates, from samples");
    if (!readings.overview) basis = tr("Sampling…");
    if (measure() == Measure::Change) basis = lacksComparison ? tr("Nothing is compared yet") : comparedWith_;
    showBasisText(fault_.isEmpty() ? basis : tr("Cannot be read: %1").arg(fault_));
}

void OverviewPage::showBasisOfRounding() {
    const RoundingErrors* errors = examination_.readings()->rounding.get();
    const bool isBusy = examination_.rounder().isBusy();
    const bool isExact = errors != nullptr && errors->isExact;
    readAll_->setVisible(!isExact && !isBusy && roundingFault_.isEmpty());
    refusal_->setHidden(roundingFault_.isEmpty());
    if (!roundingFault_.isEmpty())
        refusal_->present(Notice::Tone::Note, tr("Cannot be exported %1").arg(precision_->currentText()),
                          roundingFault_);
    if (errors == nullptr) return showBasisText(isBusy ? tr("Sampling…") : QString());
    showBasisText(isExact ? tr("Exact") : tr("From samples"));
}

void OverviewPage::showBasisText(const QString& text) {
    basis_->setText(text);
    basis_->setToolTip(asTooltip(text));
}

void OverviewPage::showUnderGrid(const QString& hover) {
    const QString selected =
        selected_ < 0 ? QString() : grid_->describe(selected_) + tr(" · double-click to open");
    underGrid_->setText(hover.isEmpty() ? selected : hover);
}

}  // namespace lens::ui
