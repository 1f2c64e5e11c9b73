#pragma once

#include <QPushButton>

#include "ui/plots/heat_map.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// Two tensors and their difference, side by side, zoomed together.
class PairView : public QWidget {
public:
    struct Side {
        QString title;
        std::optional<TensorHandle> tensor;
    };

    PairView();

    void showPair(const Side& first, const Side& second);
    /// Offers a button that zooms to this flat index.
    void offerZoomTo(int64_t position);

private:
    std::array<ElidedLabel*, 3> titles_{};
    std::array<HeatMap*, 3> maps_{};
    ElidedLabel* hover_ = new ElidedLabel(LabelStyle::Muted);
    QPushButton* zoom_ = new QPushButton(tr("Zoom to the largest difference"));

    int64_t position_ = 0;
};

}  // namespace lens::ui
