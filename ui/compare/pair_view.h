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
    /// Rings the largest difference in all three pictures, and offers to zoom there.
    void markDifference(const Comparison& comparison);

private:
    void shareScale();
    void showHover(const QString& text);
    void examineDifference();

    std::array<ElidedLabel*, 3> titles_{};
    std::array<HeatMap*, 3> maps_{};
    ElidedLabel* hover_ = new ElidedLabel(LabelStyle::Muted);
    QPushButton* zoom_ = new QPushButton(tr("Zoom to the largest difference"));
    QPushButton* examine_ = new QPushButton(tr("Examine…"));

    std::optional<ShownTensor> difference_;
    int64_t position_ = 0;
};

}  // namespace lens::ui
