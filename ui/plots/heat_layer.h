#pragma once

#include <qcustomplot.h>

#include "core/values/picture.h"
#include "ui/plots/color_span.h"

namespace lens::ui {

/// Paints a picture's cells, and over them rank boundaries, a ring around the extreme, and numbers once cells
/// are large enough. Element (row, column) is centred on those plot coordinates.
class HeatLayer : public QCPLayerable {
public:
    explicit HeatLayer(QCustomPlot* plot) : QCPLayerable(plot) {}

    /// The overview stays underneath, so that panning never uncovers a blank.
    void setPicture(Picture picture);
    const Picture& picture() const { return detail_.picture; }

    void setColors(const QCPColorGradient& gradient, ColorSpan span);
    /// Rings that flat index, or with nothing no element, in place of the extreme.
    void ringOnly(std::optional<int64_t> element);
    std::optional<Picture::Cell> ringedCell() const;
    void showRankEdges(bool shown) { showsRankEdges_ = shown; }

    QRectF pixelsOf(const Region& region) const;

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    QRect clipRect() const override { return mParentPlot->axisRect()->rect(); }
    void draw(QCPPainter* painter) override;

private:
    struct Painted {
        Picture picture;
        QImage image;
    };

    void colorize(Painted& painted);
    void drawCells(QCPPainter& painter, const Painted& painted) const;
    void drawNumbers(QCPPainter& painter) const;
    void drawMarks(QCPPainter& painter) const;

    Painted overview_;
    Painted detail_;

    QCPColorGradient gradient_;
    ColorSpan span_{0, 1};
    bool ringsExtreme_ = true;
    std::optional<int64_t> ringed_;
    bool showsRankEdges_ = false;
};

}  // namespace lens::ui
