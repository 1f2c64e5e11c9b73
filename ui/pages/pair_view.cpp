#include "ui/pages/pair_view.h"

#include <QGridLayout>

#include "core/model/derived.h"

namespace lens::ui {

PairView::PairView() {
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    for (int i = 0; i < 3; ++i) {
        titles_[i] = new ElidedLabel(LabelStyle::Strong);
        maps_[i] = new HeatMap;
        maps_[i]->xAxis->ticker()->setTickCount(2);
        maps_[i]->yAxis->setTickLabels(i == 0);
        grid->addWidget(titles_[i], 0, i);
        grid->addWidget(maps_[i], 1, i);
        grid->setColumnStretch(i, i == 0 ? 7 : 8);
        const auto showHover = [this](const QString& text) {
            hover_->setText(text.isEmpty() ? maps_[2]->status() : text);
        };
        connect(maps_[i], &HeatMap::hovered, this, showHover);
        connect(maps_[i], &HeatMap::pictureChanged, this, [this, showHover] {
            const double shared = std::max(maps_[0]->ownLimit(), maps_[1]->ownLimit());
            maps_[0]->setLeastLimit(shared);
            maps_[1]->setLeastLimit(shared);
            showHover({});
        });
    }
    maps_[0]->removeColorBar();
    maps_[0]->setObjectName("firstMap");
    maps_[2]->setObjectName("differenceMap");
    maps_[0]->linkZoomWith(*maps_[1]);
    maps_[0]->linkZoomWith(*maps_[2]);

    auto* footer = new QHBoxLayout;
    footer->addWidget(hover_, 1);
    footer->addWidget(zoom_);
    grid->addLayout(footer, 2, 0, 1, 3);
    grid->setRowStretch(1, 1);
    zoom_->setObjectName("zoomToDifference");
    zoom_->hide();
    connect(zoom_, &QPushButton::clicked, this, [this] {
        constexpr int64_t kAround = 4;
        maps_[2]->zoomTo({{position_ / matrix_.columns - kAround, 2 * kAround + 1},
                          {position_ % matrix_.columns - kAround, 2 * kAround + 1}});
    });
}

void PairView::showPair(const Side& first, const Side& second) {
    const bool hasBoth = first.source && second.source;
    const bool areComparable = hasBoth && first.source->shape() == second.source->shape();
    titles_[0]->setText(first.title);
    titles_[1]->setText(second.title);
    titles_[2]->setText(first.source || second.source ? tr("Difference") : QString());
    maps_[0]->showSource(first.source, first.checkpoint);
    maps_[1]->showSource(second.source, second.checkpoint);
    maps_[2]->showSource(areComparable ? difference(first.source, second.source) : nullptr, nullptr);
    if (hasBoth && !areComparable) maps_[2]->setMessage(tr("The shapes differ"));
    matrix_ = areComparable ? MatrixShape(first.source->shape()) : MatrixShape();
    zoom_->hide();
}

void PairView::offerZoomTo(int64_t position) {
    position_ = position;
    zoom_->setVisible(matrix_.count > 0);
}

}  // namespace lens::ui
