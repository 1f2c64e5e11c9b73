#include "ui/plots/profile_strips.h"

namespace lens::ui {
namespace {

/// From zero, so that a flat line means alike and a dip to the edge means dead.
void plotProfile(QCPGraph& graph, const std::vector<double>& profile, Range elements, int64_t step) {
    graph.data()->clear();
    double largest = 0;
    for (int64_t cell = 0; cell < std::ssize(profile); ++cell) {
        const double value = std::isfinite(profile[cell]) ? profile[cell] : 0;
        for (const int64_t edge : {cell * step, std::min((cell + 1) * step, elements.count)})
            graph.addData(static_cast<double>(elements.first + edge) - 0.5, value);
        largest = std::max(largest, value);
    }
    graph.valueAxis()->setRange(0, largest > 0 ? largest * 1.05 : 1);
}

}  // namespace

ProfileStrips::ProfileStrips(QCustomPlot& plot, QCPMarginGroup* levelWithMap)
    : plot_(plot),
      rows_(addStrip(plot.yAxis, QCPAxis::atLeft, QCPAxis::atBottom, QObject::tr("row\nRMS"))),
      columns_(addStrip(plot.xAxis, QCPAxis::atBottom, QCPAxis::atLeft, QObject::tr("column\nRMS"))) {
    auto* flushWithMap = new QCPMarginGroup(&plot);
    plot.axisRect()->setMarginGroup(QCP::msLeft | QCP::msRight, flushWithMap);
    columns_.rect->setMarginGroup(QCP::msLeft | QCP::msRight, flushWithMap);
    rows_.rect->setMarginGroup(QCP::msTop | QCP::msBottom, levelWithMap);
    plot.plotLayout()->addElement(0, 1, rows_.rect);
    plot.plotLayout()->addElement(1, 0, columns_.rect);
    plot.plotLayout()->setRowSpacing(0);

    rows_.label->setPositionAlignment(Qt::AlignHCenter | Qt::AlignTop);
    rows_.label->position->setCoords(0.5, 1.01);
    columns_.label->setPositionAlignment(Qt::AlignRight | Qt::AlignVCenter);
    columns_.label->position->setCoords(-0.005, 0.5);
}

ProfileStrips::Strip ProfileStrips::addStrip(QCPAxis* along, QCPAxis::AxisType keys, QCPAxis::AxisType values,
                                             const QString& label) {
    auto* rect = new QCPAxisRect(&plot_);
    for (QCPAxis* axis : rect->axes()) axis->setVisible(false);
    rect->setRangeDrag({});
    rect->setRangeZoom({});
    rect->axis(keys)->setRangeReversed(along->rangeReversed());
    QObject::connect(along, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), rect->axis(keys),
                     qOverload<const QCPRange&>(&QCPAxis::setRange));

    auto* text = new QCPItemText(&plot_);
    text->setText(label);
    text->setClipToAxisRect(false);
    text->position->setAxisRect(rect);
    text->position->setType(QCPItemPosition::ptAxisRectRatio);
    QCPGraph* graph = plot_.addGraph(rect->axis(keys), rect->axis(values));
    graph->setAntialiased(false);
    return {rect, graph, text};
}

void ProfileStrips::showPicture(const Picture& picture) {
    plotProfile(*rows_.graph, picture.rowProfile, picture.region.rows, picture.rowStep);
    plotProfile(*columns_.graph, picture.columnProfile, picture.region.columns, picture.columnStep);
}

void ProfileStrips::setShown(bool isShown) {
    const int thickness = isShown ? 34 : 1;  // zero would leave the size to the layout
    rows_.rect->setMinimumSize(thickness, 1);
    rows_.rect->setMaximumSize(thickness, QWIDGETSIZE_MAX);
    rows_.rect->setMinimumMargins({});
    columns_.rect->setMinimumSize(1, thickness);
    columns_.rect->setMaximumSize(QWIDGETSIZE_MAX, thickness);
    const int labelWidth = QFontMetrics(columns_.label->font()).horizontalAdvance(QObject::tr("column"));
    columns_.rect->setMinimumMargins(isShown ? QMargins(labelWidth + 10, 0, 0, 6) : QMargins());
    for (const Strip& strip : {rows_, columns_}) {
        strip.graph->setVisible(isShown);
        strip.label->setVisible(isShown);
    }
}

void ProfileStrips::recolor(const QColor& color, const QColor& textColor) {
    QColor fill = color;
    fill.setAlphaF(0.3F);
    QFont small = plot_.font();
    small.setPointSizeF(small.pointSizeF() * 0.8);
    for (const Strip& strip : {rows_, columns_}) {
        strip.graph->setPen(QPen(color, 0));
        strip.graph->setBrush(fill);
        strip.label->setColor(textColor);
        strip.label->setFont(small);
    }
}

}  // namespace lens::ui
