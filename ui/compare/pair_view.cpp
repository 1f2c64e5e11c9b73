#include "ui/compare/pair_view.h"

#include <QDialog>
#include <QGridLayout>
#include <QTabWidget>

#include "ui/tensor/spectrum_panel.h"
#include "ui/tensor/values_panel.h"
#include "ui/widgets/identity.h"

namespace lens::ui {

PairView::PairView() {
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    for (int i = 0; i < 3; ++i) {
        titles_[i] = new ElidedLabel(LabelStyle::Strong);
        maps_[i] = new HeatMap(HeatMap::Setting::OneOfSeveral);
        maps_[i]->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Expanding);
        grid->addWidget(titles_[i], 0, i);
        grid->addWidget(maps_[i], 1, i);
        grid->setColumnStretch(i, 1);
        connect(maps_[i], &HeatMap::hovered, this, &PairView::showHover);
        connect(maps_[i], &HeatMap::pictureChanged, this, &PairView::shareScale);
    }
    identify(maps_[0], "firstMap", tr("The first tensor"));
    identify(maps_[1], "secondMap", tr("The second tensor"));
    identify(maps_[2], "differenceMap", tr("Their difference"));
    maps_[0]->linkZoomWith(*maps_[1]);
    maps_[0]->linkZoomWith(*maps_[2]);

    auto* footer = new QHBoxLayout;
    footer->addWidget(hover_, 1);
    footer->addWidget(zoom_);
    footer->addWidget(examine_);
    grid->addLayout(footer, 2, 0, 1, 3);
    grid->setRowStretch(1, 1);
    zoom_->setObjectName("zoomToDifference");
    examine_->setObjectName("examineDifference");
    examine_->setToolTip(tr("The difference's singular values, and its values as a table"));
    connect(examine_, &QPushButton::clicked, this, &PairView::examineDifference);
    connect(zoom_, &QPushButton::clicked, this, [this] {
        constexpr int64_t kAround = 4;
        const int64_t columns = maps_[2]->matrix().columns;
        maps_[2]->zoomTo({{position_ / columns - kAround, 2 * kAround + 1},
                          {position_ % columns - kAround, 2 * kAround + 1}});
    });
    showPair({}, {});
}

void PairView::showPair(const Side& first, const Side& second) {
    const bool hasBoth = first.tensor && second.tensor;
    titles_[0]->setText(first.title);
    titles_[1]->setText(second.title);
    titles_[2]->setText(first.tensor || second.tensor ? tr("Difference") : QString());
    maps_[0]->showTensor(first.tensor);
    maps_[1]->showTensor(second.tensor);
    maps_[2]->showTensor(hasBoth ? second.tensor : std::nullopt, first.tensor);
    if (first.tensor && !second.tensor) maps_[1]->setMessage(tr("Not on this side"));
    if (second.tensor && !first.tensor) maps_[0]->setMessage(tr("Not on this side"));
    for (HeatMap* map : maps_) map->ring(std::nullopt);
    difference_ = hasBoth ? std::optional(ShownTensor{*second.tensor, first.tensor}) : std::nullopt;
    zoom_->hide();
    examine_->hide();
}

void PairView::markDifference(const Comparison& comparison) {
    const MatrixShape& matrix = maps_[2]->matrix();
    if (comparison.differing == 0 || matrix.count == 0) return;
    position_ = comparison.position;
    for (HeatMap* map : maps_) map->ring(position_);
    // A few changed elements would drown in any average.
    const bool isSparse = comparison.differing < matrix.count / 100;
    maps_[2]->setPooling(isSparse ? std::optional(Pooling::Extreme) : std::nullopt);
    zoom_->show();
    examine_->show();
}

void PairView::shareScale() {
    // On one scale with a much larger neighbour, a picture would be blank.
    constexpr double kMostApart = 5;
    const ColorSpan shared = ColorSpan::around(maps_[0]->ownSpan(), maps_[1]->ownSpan());
    const bool suitsBoth =
        shared.limit <= kMostApart * std::min(maps_[0]->ownSpan().limit, maps_[1]->ownSpan().limit);
    for (HeatMap* side : {maps_[0], maps_[1]})
        side->setSharedSpan(suitsBoth ? std::optional(shared) : std::nullopt);
    showHover({});
}

void PairView::showHover(const QString& text) {
    hover_->setText(text.isEmpty() ? maps_[2]->status() : text);
}

void PairView::examineDifference() {
    if (!difference_) return;
    auto* values = new ValuesPanel;
    auto* tabs = new QTabWidget;
    tabs->setDocumentMode(true);
    tabs->tabBar()->setAccessibleName(tr("View"));
    if (maps_[2]->matrix().rowDimensions > 0) {
        auto* spectrum = new SpectrumPanel;
        tabs->addTab(spectrum, tr("&Singular values"));
        spectrum->showTensor(difference_);
    }
    tabs->addTab(values, tr("&Values"));
    values->showTensor(difference_);

    auto* dialog = new QDialog(this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    const Plot::Origin origin = Plot::Origin::of(*difference_);
    dialog->setWindowTitle(QString("%1 · %2 · %3").arg(origin.step, origin.tensor, origin.run));
    (new QVBoxLayout(dialog))->addWidget(tabs);
    dialog->resize(720, 460);
    dialog->show();
}

}  // namespace lens::ui
