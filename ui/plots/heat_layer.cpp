#include "ui/plots/heat_layer.h"

#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

void HeatLayer::setPicture(Picture picture) {
    const bool isWhole = picture.region == picture.matrix.whole();
    if (isWhole) {
        overview_ = {};
    } else if (detail_.picture.region == detail_.picture.matrix.whole()) {
        overview_ = std::move(detail_);
    }
    detail_ = {std::move(picture)};
}

void HeatLayer::setColors(const QCPColorGradient& gradient, ColorSpan span) {
    gradient_ = gradient;
    span_ = span;
    colorize(overview_);
    colorize(detail_);
}

void HeatLayer::ringOnly(std::optional<int64_t> element) {
    ringsExtreme_ = false;
    ringed_ = element;
}

std::optional<Picture::Cell> HeatLayer::ringedCell() const {
    const Picture& shown = picture();
    if (ringsExtreme_) return shown.extremeCell;
    if (!ringed_ || shown.values.empty()) return std::nullopt;
    return shown.cellAt(*ringed_ / shown.matrix.columns, *ringed_ % shown.matrix.columns);
}

void HeatLayer::colorize(Painted& painted) {
    const Picture& picture = painted.picture;
    const QRgb notANumber = Colors::current().notANumber.rgb();
    const QRgb padding = mParentPlot->palette().base().color().rgb();
    const auto colorOf = [&](Picture::Cell cell) {
        if (picture.firstIndexOf(cell) >= picture.matrix.count) return padding;
        if (qIsNaN(picture.at(cell))) return notANumber;
        return gradient_.color(std::clamp((picture.at(cell) - span_.centre) / span_.limit, -1.0, 1.0),
                               {-1, 1});
    };
    painted.image =
        QImage(static_cast<int>(picture.columns), static_cast<int>(picture.rows), QImage::Format_RGB32);
    for (int row = 0; row < picture.rows; ++row) {
        auto* pixels = reinterpret_cast<QRgb*>(painted.image.scanLine(row));
        for (int column = 0; column < picture.columns; ++column) pixels[column] = colorOf({row, column});
    }
}

QRectF HeatLayer::pixelsOf(const Region& region) const {
    const auto pointAt = [this](int64_t row, int64_t column) {
        return QPointF(mParentPlot->xAxis->coordToPixel(static_cast<double>(column) - 0.5),
                       mParentPlot->yAxis->coordToPixel(static_cast<double>(row) - 0.5));
    };
    return {pointAt(region.rows.first, region.columns.first),
            pointAt(region.rows.end(), region.columns.end())};
}

void HeatLayer::draw(QCPPainter* painter) {
    drawCells(*painter, overview_);
    drawCells(*painter, detail_);
    drawNumbers(*painter);
    drawMarks(*painter);
}

void HeatLayer::drawCells(QCPPainter& painter, const Painted& painted) const {
    if (painted.image.isNull()) return;
    const Picture& picture = painted.picture;
    const QRectF whole = pixelsOf({{picture.region.rows.first, picture.rows * picture.rowStep},
                                   {picture.region.columns.first, picture.columns * picture.columnStep}});
    // Only what is on screen: at a deep zoom the whole is larger than the painter's coordinates reach.
    const QRectF shown = whole & clipRect();
    const double across = painted.image.width() / whole.width();
    const double down = painted.image.height() / whole.height();
    if (shown.isEmpty()) return;
    painter.drawImage(shown, painted.image,
                      {(shown.x() - whole.x()) * across, (shown.y() - whole.y()) * down,
                       shown.width() * across, shown.height() * down});
}

void HeatLayer::drawNumbers(QCPPainter& painter) const {
    const Picture& picture = detail_.picture;
    if (detail_.image.isNull() || picture.rowStep > 1 || picture.columnStep > 1) return;
    const QSizeF cell = pixelsOf(picture.elementsOf({0, 0})).size();
    const QFontMetrics metrics(mParentPlot->font());
    if (cell.width() < metrics.horizontalAdvance("-0.000888 ") || cell.height() < metrics.height()) return;
    painter.setFont(mParentPlot->font());
    for (int row = 0; row < picture.rows; ++row) {
        for (int column = 0;
             column < picture.columns && picture.firstIndexOf({row, column}) < picture.matrix.count;
             ++column) {
            const QRectF box = pixelsOf(picture.elementsOf({row, column}));
            if (!box.intersects(clipRect())) continue;
            painter.setPen(qGray(detail_.image.pixel(column, row)) > 130 ? QColor(Qt::black)
                                                                         : QColor(Qt::white));
            painter.drawText(box, Qt::AlignCenter,
                             formatValue(picture.at({row, column}), cell.width() > 200 ? 9 : 3));
        }
    }
}

void HeatLayer::drawMarks(QCPPainter& painter) const {
    const QColor ink = mParentPlot->palette().text().color();
    const QRectF reach = QRectF(clipRect()).adjusted(-4, -4, 4, 4);
    if (showsRankEdges_) {
        for (const auto& [from, to] : detail_.picture.rankEdges) {
            const QRectF line =
                pixelsOf({{from.row, to.row - from.row}, {from.column, to.column - from.column}});
            painter.fillRect(line.adjusted(-1, -1, 1, 1) & reach, ink);
        }
    }
    const std::optional<Picture::Cell> ringed = ringedCell();
    if (!ringed) return;
    constexpr double kRadius = 9;
    const QRectF cell = pixelsOf(detail_.picture.elementsOf(*ringed));
    const bool isLarge = std::min(cell.width(), cell.height()) > 2 * kRadius;
    if ((isLarge && ringsExtreme_) || !reach.contains(cell.center())) return;
    painter.setAntialiasing(true);
    painter.setBrush(Qt::NoBrush);
    for (const QPen& pen : {QPen(mParentPlot->palette().base(), 4), QPen(ink, 1.6)}) {
        painter.setPen(pen);
        if (isLarge) {
            painter.drawRect(cell);
        } else {
            painter.drawEllipse(cell.center(), kRadius, kRadius);
        }
    }
}

}  // namespace lens::ui
