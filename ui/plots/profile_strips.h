#pragma once

#include <qcustomplot.h>

#include "core/values/picture.h"

namespace lens::ui {

/// Two thin plots along a heat map's edges, on its own axes: the root mean square of each row, and of each
/// column.
class ProfileStrips {
public:
    /// They go right of and under the plot's first axis rect, whose top and bottom are in `levelWithMap`.
    ProfileStrips(QCustomPlot& plot, QCPMarginGroup* levelWithMap);

    void showPicture(const Picture& picture);
    void setShown(bool isShown);
    void recolor(const QColor& color, const QColor& textColor);

private:
    struct Strip {
        QCPAxisRect* rect = nullptr;
        QCPGraph* graph = nullptr;
        QCPItemText* label = nullptr;
    };

    Strip addStrip(QCPAxis* along, QCPAxis::AxisType keys, QCPAxis::AxisType values, const QString& label);

    QCustomPlot& plot_;
    Strip rows_;
    Strip columns_;
};

}  // namespace lens::ui
