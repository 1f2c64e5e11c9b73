#include "ui/pages/pair_view.h"

#include <QGridLayout>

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
    maps_[1]->setObjectName("secondMap");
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
        const int64_t columns = maps_[2]->matrix().columns;
        maps_[2]->zoomTo({{position_ / columns - kAround, 2 * kAround + 1},
                          {position_ % columns - kAround, 2 * kAround + 1}});
    });
}

void PairView::showPair(const Side& first, const Side& second) {
    const bool hasBoth = first.tensor && second.tensor;
    titles_[0]->setText(first.title);
    titles_[1]->setText(second.title);
    titles_[2]->setText(first.tensor || second.tensor ? tr("Difference") : QString());
    maps_[0]->showTensor(first.tensor);
    maps_[1]->showTensor(second.tensor);
    maps_[2]->showTensor(hasBoth ? second.tensor : std::nullopt, first.tensor);
    zoom_->hide();
}

void PairView::offerZoomTo(int64_t position) {
    position_ = position;
    zoom_->setVisible(maps_[2]->matrix().count > 0);
}

}  // namespace lens::ui
