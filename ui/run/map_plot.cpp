#include "ui/run/map_plot.h"

#include "ui/bridge/strings.h"
#include "ui/widgets/canvas.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

/// QCustomPlot's own colour map has columns of one width only.
class MapPlot::Cells : public QCPLayerable {
public:
    explicit Cells(MapPlot* plot) : QCPLayerable(plot), plot_(*plot) {}

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    QRect clipRect() const override { return plot_.axisRect()->rect(); }
    void draw(QCPPainter* painter) override { plot_.paintCells(*painter); }

private:
    const MapPlot& plot_;
};

MapPlot::MapPlot() {
    new Cells(this);
    setFocusPolicy(Qt::StrongFocus);
    setCursor(Qt::PointingHandCursor);
    yAxis->setRangeReversed(true);
    yAxis->setTickLength(0, 0);
    recolor();
}

void MapPlot::showMap(LayerMapPtr map) {
    map_ = std::move(map);
    scale_ = map_ ? MeasureScale(Measure::Change, map_->least, map_->most) : MeasureScale();
    if (!map_ || (current_ && (current_->row >= map_->rows.size() || current_->step >= map_->spans.size())))
        current_.reset();
    labelRows();
    redraw();
}

/// As many as have room.
void MapPlot::labelRows() {
    if (!map_ || map_->rows.empty()) return;
    const size_t rows = map_->rows.size();
    const size_t room = std::max(height() / fontMetrics().height(), 1);
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    for (size_t row = 0; row < rows; row += (rows + room - 1) / room) {
        ticker->addTick(
            static_cast<double>(row) + 0.5,
            fontMetrics().elidedText(map_->rows[row].label, Qt::ElideLeft, axisRect()->margins().left()));
    }
    yAxis->setTicker(ticker);
    yAxis->setRange(0, static_cast<double>(rows));
}

void MapPlot::resizeEvent(QResizeEvent* event) {
    labelRows();
    StepPlot::resizeEvent(event);
}

QRectF MapPlot::boxOf(Spot spot) const {
    const auto corner = [this](double step, size_t row) {
        return QPointF(std::round(xAxis->coordToPixel(step)),
                       std::round(yAxis->coordToPixel(static_cast<double>(row))));
    };
    const StepSpan& span = map_->spans[spot.step];
    return {corner(span.from, spot.row), corner(span.to, spot.row + 1)};
}

void MapPlot::paintCells(QPainter& painter) const {
    if (!map_ || map_->rows.empty()) return;
    const Colors colors = Colors::current();
    const QBrush unknown(blend(palette().base().color(), palette().text().color(), 0.3F), Qt::BDiagPattern);
    std::vector<QPointF> jumps;
    for (size_t step = 0; step < map_->spans.size(); ++step) {
        if (const QString why = map_->whyBlank(step); !why.isEmpty()) {
            paintBlankStep(painter, step, why);
            continue;
        }
        for (size_t row = 0; row < map_->rows.size(); ++row) {
            const LayerMap::Cell& cell = map_->cellAt(row, step);
            constexpr double kLeastWithGap = 8;
            QRectF box = boxOf({row, step});
            if (std::min(box.width(), box.height()) >= kLeastWithGap) box.adjust(1, 1, 0, 0);
            if (std::isnan(cell.value)) {
                painter.fillRect(box, unknown);
            } else {
                painter.fillRect(box, std::isinf(cell.value) ? colors.error : scale_.colorOf(cell.value));
            }
            if (cell.hasJump) jumps.push_back(box.center());
        }
    }
    if (current_) drawChoiceFrame(painter, boxOf(*current_), palette());
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(palette().base(), 1.5));
    painter.setBrush(colors.warning);
    std::ranges::reverse(jumps);  // the earliest on top
    for (const QPointF& centre : jumps) painter.drawEllipse(centre, 5, 5);
}

void MapPlot::paintBlankStep(QPainter& painter, size_t step, const QString& why) const {
    const QRectF box = boxOf({0, step}) | boxOf({map_->rows.size() - 1, step});
    const std::optional<Severity> trouble = map_->history->troubleOf(step);
    const bool isDamaged =
        trouble && map_->history->steps[step] && map_->history->steps[step]->basis == StepTrace::Basis::Gap;
    const QColor base = palette().base().color();
    painter.fillRect(box, isDamaged ? blend(base, Colors::current().error, 0.35F)
                                    : blend(base, palette().text().color(), 0.06F));
    if (box.width() < fontMetrics().height()) return;

    painter.save();
    painter.setFont(font());
    painter.setPen(isDamaged ? palette().text().color() : palette().placeholderText().color());
    painter.translate(box.center());
    const int length = fontMetrics().horizontalAdvance(why);
    if (box.width() < length + 4) painter.rotate(-90);
    painter.drawText(QPointF(-length / 2.0, fontMetrics().capHeight() / 2.0), why);
    painter.restore();
}

std::optional<MapPlot::Spot> MapPlot::spotAt(QPoint point) const {
    if (!map_ || !axisRect()->rect().contains(point)) return std::nullopt;
    // A jump's mark may be larger than its cell.
    constexpr double kReach = 5;
    for (const bool needsJump : {true, false}) {
        for (size_t step = 0; step < map_->spans.size(); ++step) {
            for (size_t row = 0; row < map_->rows.size(); ++row) {
                if (needsJump && !map_->cellAt(row, step).hasJump) continue;
                const QRectF box = boxOf({row, step});
                if (box.contains(point) || (needsJump && QLineF(box.center(), point).length() <= kReach))
                    return Spot{row, step};
                if (!needsJump && (point.x() < box.left() || point.x() > box.right())) break;
            }
        }
    }
    return std::nullopt;
}

QString MapPlot::describeAt(QPoint point) const {
    const std::optional<Spot> spot = spotAt(point);
    return spot ? describe(*spot) : QString();
}

QString MapPlot::describe(Spot spot) const {
    const History& history = *map_->history;
    const LayerMap::Cell& cell = map_->cellAt(spot.row, spot.step);
    const QString step = toQt(history.run.steps[spot.step].name);
    if (const QString why = map_->whyBlank(spot.step); !why.isEmpty()) return tr("%1 · %2").arg(step, why);

    const bool isOfTensor = cell.tensor && (map_->measure == RunMeasure::Change || std::isinf(cell.value));
    const QString subject =
        isOfTensor ? toQt(history.tensors[*cell.tensor].name) : map_->rows[spot.row].title;
    QString figure = (map_->measure == RunMeasure::Change ? tr("change %1") : tr("norm %1"))
                         .arg(formatValue(cell.value, 3));
    if (std::isinf(cell.value)) figure = tr("NaN or Inf");
    if (std::isnan(cell.value)) figure = tr("nothing to compare");
    return tr("%1 · %2 · %3 · click to compare").arg(step, subject, figure);
}

void MapPlot::mouseReleaseEvent(QMouseEvent* event) {
    const bool wasDragged = mMouseHasMoved;
    StepPlot::mouseReleaseEvent(event);
    const std::optional<Spot> spot = spotAt(event->pos());
    if (wasDragged || !spot || event->button() != Qt::LeftButton) return;
    current_ = spot;
    redraw();
    emit cellChosen(*spot);
}

void MapPlot::keyPressEvent(QKeyEvent* event) {
    if (!map_ || map_->cells.empty()) return StepPlot::keyPressEvent(event);
    Spot spot = current_.value_or(Spot{0, map_->spans.size() - 1});
    switch (event->key()) {
        case Qt::Key_Left: spot.step -= spot.step > 0 ? 1 : 0; break;
        case Qt::Key_Right: spot.step = std::min(spot.step + 1, map_->spans.size() - 1); break;
        case Qt::Key_Up: spot.row -= spot.row > 0 ? 1 : 0; break;
        case Qt::Key_Down: spot.row = std::min(spot.row + 1, map_->rows.size() - 1); break;
        case Qt::Key_Enter:
        case Qt::Key_Return: emit cellChosen(spot); return;
        default: return StepPlot::keyPressEvent(event);
    }
    current_ = spot;
    emit hovered(describe(spot));
    redraw();
}

}  // namespace lens::ui
