#include "ui/overview/grid_view.h"

#include <QPainter>

#include "core/base/checked.h"
#include "ui/bridge/strings.h"
#include "ui/models/tree_notes.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

void GridView::showGrid(ModelGrid grid) {
    layout_ = {};
    grid_ = std::move(grid);
    layOutAgain();
}

void GridView::showReadings(ReadingsPtr readings, const MeasureScale& scale) {
    readings_ = std::move(readings);
    scale_ = scale;
    viewport()->update();
}

void GridView::select(int tensor) {
    selected_ = tensor;
    if (const auto cell = layout_.cellOf(tensor)) scrollToShow(layout_.boxOf(*cell));
    setAccessibleDescription(describe(tensor));
    viewport()->update();
}

QString GridView::describe(int tensor) const {
    if (tensor < 0 || !readings_) return {};
    const TensorInfo& info = readings_->document->tensors()[tensor];
    QStringList phrases{toQt(info.name), toQt(formatShape(info.shape))};
    if (const auto value = readings_->valueOf(tensor, scale_.measure()))
        phrases << shortTitleOf(scale_.measure()) + ' ' + formatMeasure(scale_.measure(), *value);
    phrases << marksOf(*readings_, info);
    phrases.removeAll(QString());
    return phrases.join(" · ");
}

QRect GridView::boxOf(int tensor) const {
    const auto cell = layout_.cellOf(tensor);
    return cell ? layout_.boxOf(*cell).toRect().translated(-offset()) : QRect();
}

QSize GridView::layOut(QSize room) {
    layout_ = GridLayout(grid_, room, fontMetrics());
    return layout_.size();
}

void GridView::paint(QPainter& painter, const QRect& shown) {
    for (const GridLayout::Block& block : layout_.blocks()) {
        if (block.titleTop <= shown.bottom() && block.top + block.rows * block.rowHeight >= shown.top())
            paintHeading(painter, block, shown);
    }
    const Colors colors = Colors::current();
    std::vector<std::pair<QRectF, QColor>> marks;
    layout_.forEachCellIn(shown, [&](const GridLayout::Cell& cell) {
        paintCell(painter, cell, colors.error);
        const int tensor = layout_.tensorAt(cell);
        const Finding* trouble = readings_->troubleOf(tensor);
        if (trouble == nullptr || readings_->document->tensors()[tensor].isLost()) return;
        QRectF box = layout_.boxOf(cell);
        if (layout_.blocks()[cell.block].hasNamesInCells) box.setLeft(box.right() - box.height());
        marks.emplace_back(box, trouble->severity == Severity::Error ? QColor(0xe5484d) : QColor(0xffb224));
    });
    if (const auto cell = layout_.cellOf(selected_))
        drawChoiceFrame(painter, layout_.boxOf(*cell), palette());

    constexpr size_t kMostDrawnInFull = 200;
    for (const auto& [box, color] : marks) {
        if (marks.size() <= kMostDrawnInFull) {
            paintMark(painter, box, color);
        } else {
            painter.fillRect(QRectF(box.topLeft(), QSizeF(box.width(), box.height() / 2)), color);
        }
    }
}

void GridView::paintHeading(QPainter& painter, const GridLayout::Block& block, const QRect& shown) const {
    const QFontMetrics metrics = fontMetrics();
    const QString ofOthers = grid_.stacks.empty() ? tr("Tensors") : tr("Outside the layers");
    painter.setPen(palette().text().color());
    painter.drawText(GridLayout::kMargin, block.titleTop + metrics.ascent(),
                     block.stack != nullptr ? block.stack->title : ofOthers);
    if (block.stack == nullptr) return;

    painter.setPen(palette().placeholderText().color());
    for (const ModelGrid::Role& role : block.stack->roles) {
        const double middle =
            (block.columns[role.firstSlot].left + block.columns[role.firstSlot + role.slotCount - 1].right) /
            2;
        if (middle < shown.left() - GridLayout::kWidestLabel || middle > shown.right() + metrics.height())
            continue;
        painter.save();
        painter.translate(middle - 4, block.top - 4);
        painter.rotate(-GridLayout::kLabelAngle);
        painter.drawText(0, 0, metrics.elidedText(role.label, Qt::ElideMiddle, GridLayout::kWidestLabel));
        painter.restore();
    }
    const auto every = static_cast<int>(ceilDivide(metrics.ascent(), block.rowHeight));
    for (int row = std::max((shown.top() - block.top) / block.rowHeight / every, 0) * every; row < block.rows;
         row += every) {
        const QRectF first = block.boxAt(row, 0);
        if (first.top() > shown.bottom() + metrics.height()) break;
        painter.drawText(QRectF(0, first.top(), first.left() - 5, first.height()),
                         Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip,
                         QString::number(block.stack->layers[row]));
    }
}

void GridView::paintCell(QPainter& painter, const GridLayout::Cell& cell, const QColor& ofLost) const {
    const int number = layout_.tensorAt(cell);
    const TensorInfo& tensor = readings_->document->tensors()[number];
    const QRectF box = layout_.boxOf(cell);
    const std::optional<double> value = readings_->valueOf(number, scale_.measure());
    QColor fill = blend(palette().base().color(), palette().text().color(), 0.06F);
    if (value) fill = scale_.colorOf(*value);
    if (tensor.isLost()) fill = ofLost;
    painter.fillRect(box, fill);
    const std::span<const TensorMeasures> experts = readings_->expertsOf(number);
    for (size_t expert = 0; expert < experts.size(); ++expert) {
        const double width = box.width() / static_cast<double>(experts.size());
        const QRectF stripe(box.x() + width * static_cast<double>(expert), box.y(), width, box.height());
        if (const auto own = valueIn(experts[expert], scale_.measure()))
            painter.fillRect(stripe, scale_.colorOf(*own));
    }

    const bool isNamed = layout_.blocks()[cell.block].hasNamesInCells;
    const bool saysWhyEmpty =
        !value && box.height() >= fontMetrics().ascent() && box.width() > fontMetrics().height();
    if (!isNamed && !saysWhyEmpty) return;
    QString text = tensor.isLost() ? "×" : "–";
    if (isNamed)
        text = fontMetrics().elidedText(toQt(tensor.name).remove(".weight"), Qt::ElideLeft,
                                        static_cast<int>(box.width()) - 10);
    painter.setPen(qGray(fill.rgb()) > 140 ? QColor(0x1c2430) : QColor(Qt::white));
    painter.drawText(box, Qt::AlignCenter, text);
}

/// As large in a thin cell as it takes to be seen.
void GridView::paintMark(QPainter& painter, const QRectF& cell, const QColor& color) const {
    const double radius = std::clamp(cell.height() / 2 - 1, 6.0, 9.0);
    const QPointF middle = cell.center();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(palette().base(), 1.5));
    painter.setBrush(color);
    painter.drawEllipse(middle, radius, radius);
    painter.setPen(QPen(Qt::black, radius / 4, Qt::SolidLine, Qt::RoundCap));
    painter.drawLine(middle - QPointF(0, radius / 2), middle + QPointF(0, radius / 10));
    painter.drawPoint(middle + QPointF(0, radius / 2));
}

QString GridView::describeAt(QPoint point) const {
    const auto cell = layout_.cellAt(point);
    if (!cell) return {};
    const int tensor = layout_.tensorAt(*cell);
    const std::span<const TensorMeasures> experts = readings_->expertsOf(tensor);
    if (experts.empty()) return describe(tensor);
    const QRectF box = layout_.boxOf(*cell);
    const auto expert = std::min(
        static_cast<size_t>((point.x() - box.x()) / box.width() * static_cast<double>(experts.size())),
        experts.size() - 1);
    const std::optional<double> value = valueIn(experts[expert], scale_.measure());
    return (value ? tr("Expert %1: %2 · ").arg(expert).arg(formatMeasure(scale_.measure(), *value))
                  : QString()) +
           describe(tensor);
}

void GridView::chooseAt(QPoint point) {
    if (const auto cell = layout_.cellAt(point)) emit tensorChosen(layout_.tensorAt(*cell));
}

void GridView::moveChoice(int across, int down) {
    const auto cell = layout_.cellOf(selected_);
    if (const auto next = cell ? layout_.neighbourOf(*cell, across, down) : std::nullopt)
        emit tensorChosen(layout_.tensorAt(*next));
}

}  // namespace lens::ui
