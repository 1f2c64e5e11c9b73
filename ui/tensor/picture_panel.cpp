#include "ui/tensor/picture_panel.h"

#include <QVBoxLayout>

#include "ui/bridge/remedies.h"
#include "ui/widgets/identity.h"

namespace lens::ui {

PicturePanel::PicturePanel() {
    identify(heatMap_, "heatMap", tr("Heat map"));
    identify(line_, "line", tr("Values by index"));
    identify(histogram_, "histogram", tr("Histogram"));
    underPicture_->setObjectName("underMap");

    auto* below = new QHBoxLayout;
    below->addWidget(histogram_, 1);
    below->addWidget(statistics_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(buildControls());
    layout->addWidget(heatMap_, 7);
    layout->addWidget(line_, 7);
    layout->addWidget(underPicture_);
    layout->addLayout(below, 2);

    connect(heatMap_, &HeatMap::hovered, this, &PicturePanel::showUnderPicture);
    connect(line_, &LinePlot::hovered, this, &PicturePanel::showUnderPicture);
    connect(heatMap_, &HeatMap::pictureChanged, this, [this] {
        pooling_->setEnabled(heatMap_->picture().isPooled());
        showUnderPicture({});
    });
    connect(&measurer_, &JobRunner::failed, this, [this](const Finding& fault) {
        statistics_->showStatus(headlineOfUnshown(fault));
        underPicture_->setText(messageWithControls(fault));
    });
    showTensor({});
}

QLayout* PicturePanel::buildControls() {
    identify(pooling_, "pooling", tr("What a cell shows of its elements"));
    pooling_->setToolTip(tr("What a cell shows when it stands for several elements"));
    pooling_->addItems(
        {tr("Cells: automatic"), tr("Cells: most extreme"), tr("Cells: RMS"), tr("Cells: mean")});
    connect(pooling_, &QComboBox::currentIndexChanged, this, [this](int index) {
        heatMap_->setPooling(index > 0 ? std::optional(static_cast<Pooling>(index - 1)) : std::nullopt);
    });

    identify(span_, "span", tr("What the colours span"));
    span_->setToolTip(tr("What the colours span. A percentile lets the bulk show despite outliers."));
    for (const double fraction : Picture::kFractions)
        span_->addItem(fraction == 1 ? tr("Full range") : tr("%1th percentile").arg(100 * fraction));
    connect(span_, &QComboBox::currentIndexChanged, heatMap_, &HeatMap::setSpan);

    asLine_->setObjectName("asLine");
    asLine_->setChecked(true);
    connect(asLine_, &QCheckBox::toggled, this, &PicturePanel::showPicture);
    ranks_->setObjectName("rankBoundaries");
    connect(ranks_, &QCheckBox::toggled, heatMap_, &HeatMap::showRankEdges);
    auto* logCounts = new QCheckBox(tr("Log counts"));
    logCounts->setObjectName("logCounts");
    connect(logCounts, &QCheckBox::toggled, histogram_, &HistogramPlot::useLogCounts);

    auto* controls = new QHBoxLayout;
    for (QWidget* control : std::initializer_list<QWidget*>{asLine_, pooling_, span_, ranks_})
        controls->addWidget(control);
    controls->addStretch();
    controls->addWidget(logCounts);
    return controls;
}

Plot& PicturePanel::picture() {
    if (line_->isHidden()) return *heatMap_;
    return *line_;
}

void PicturePanel::showTensor(std::optional<TensorHandle> tensor) {
    tensor_ = std::move(tensor);
    measurer_.abandon();
    histogram_->showHistogram({}, false);
    statistics_->showStatus({});
    showPicture();
    if (!tensor_) return;
    if (tensor_->form.isLost) return histogram_->setMessage(tr("Nothing to measure"));
    histogram_->setOrigin(Plot::Origin::of({*tensor_}));
    statistics_->showStatus(tr("Reading…"));
    measure(*tensor_, true);
}

void PicturePanel::showPicture() {
    const bool mayBeLine = tensor_ && LinePlot::canShow(tensor_->form);
    const bool isLine = mayBeLine && asLine_->isChecked();
    asLine_->setVisible(mayBeLine);
    for (QWidget* ofMap : std::initializer_list<QWidget*>{heatMap_, pooling_, span_, ranks_})
        ofMap->setHidden(isLine);
    line_->setVisible(isLine);
    line_->showVector(isLine ? tensor_ : std::nullopt);
    heatMap_->showTensor(isLine ? std::nullopt : tensor_);
}

void PicturePanel::showUnderPicture(const QString& hover) {
    const QString status = line_->isHidden() ? heatMap_->status() : tr("Exact");
    underPicture_->setText(!hover.isEmpty() || status.isEmpty()
                               ? hover
                               : status + tr(" · scroll to zoom, double-click to reset"));
}

void PicturePanel::measure(const TensorHandle& tensor, bool mayBeSampled) {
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
