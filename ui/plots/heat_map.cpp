#include "ui/plots/heat_map.h"

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

QCPRange plotRangeOf(Range elements) {
    return {static_cast<double>(elements.first) - 0.5, static_cast<double>(elements.end()) - 0.5};
}

Range elementsIn(const QCPRange& range) {
    const auto first = static_cast<int64_t>(std::floor(range.lower + 0.5));
    return {first, static_cast<int64_t>(std::ceil(range.upper + 0.5)) - first};
}

QString describeDimensions(const Shape& shape, size_t first, size_t end) {
    if (end - first == 1) return HeatMap::tr("dimension %1").arg(first);
    const Shape sizes(shape.begin() + static_cast<int64_t>(first), shape.begin() + static_cast<int64_t>(end));
    return HeatMap::tr("dimensions %1–%2 (%3)").arg(first).arg(end - 1).arg(toQt(formatShape(sizes)));
}

QString whyNothingIsShown(const std::optional<TensorHandle>& tensor,
                          const std::optional<TensorHandle>& minus) {
    if (!tensor) return " ";
    if (minus && minus->form.shape != tensor->form.shape) return HeatMap::tr("The shapes differ");
    if (tensor->form.isLost || (minus && minus->form.isLost))
        return HeatMap::tr("Its data is lost; see Findings");
    if (tensor->form.count() == 0) return HeatMap::tr("It has no elements");
    return {};
}

}  // namespace

HeatMap::HeatMap() {
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    yAxis->setRangeReversed(true);
    xAxis->setTicker(wholeNumberTicker());
    yAxis->setTicker(wholeNumberTicker());
    xAxis->ticker()->setTickCount(4);

    plotLayout()->addElement(0, 1, colorBar_);
    plotLayout()->setColumnSpacing(0);
    colorBar_->setBarWidth(10);
    colorBar_->setRangeDrag(false);
    colorBar_->setRangeZoom(false);
    colorBar_->axis()->setSubTicks(false);
    colorBar_->axis()->setNumberFormat("g");
    auto* margins = new QCPMarginGroup(this);
    axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, margins);
    colorBar_->setMarginGroup(QCP::msTop | QCP::msBottom, margins);

    rereadDelay_.setSingleShot(true);
    rereadDelay_.setInterval(60);
    connect(&rereadDelay_, &QTimer::timeout, this, [this] { read(true); });
    connect(xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this,
            [this] { keepInside(*xAxis, matrix_.columns); });
    connect(yAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this,
            [this] { keepInside(*yAxis, matrix_.rows); });
    connect(&reader_, &JobRunner::failed, this, [this](const Finding& fault) {
        setMessage(tr("Cannot be read"));
        emit hovered(messageWithControls(fault));
    });
    HeatMap::recolor();
    showTensor({});
}

void HeatMap::showTensor(std::optional<TensorHandle> tensor, std::optional<TensorHandle> minus) {
    reader_.abandon();
    tensor_ = std::move(tensor);
    minus_ = std::move(minus);
    const QString obstacle = whyNothingIsShown(tensor_, minus_);
    if (!obstacle.isEmpty()) tensor_.reset();

    matrix_ = tensor_ ? MatrixShape::of(tensor_->form.shape) : MatrixShape();
    layer_->setPicture({});
    ownLimit_ = 0;
    colorBar_->setVisible(tensor_ && hasColorBar_);
    setMessage(obstacle);
    if (tensor_) {
        labelAxes();
        resetZoom();
        read(true);
    }
    emit pictureChanged();
}

void HeatMap::labelAxes() {
    const Shape& shape = tensor_->form.shape;
    const bool isWrapped = shape.size() == 1 && matrix_.rows > 1;
    xAxis->setLabel(isWrapped ? tr("index = row × %1 + column").arg(matrix_.columns) : QString());
    yAxis->setLabel({});
    if (shape.size() > 2) {
        xAxis->setLabel(describeDimensions(shape, matrix_.rowDimensions, shape.size()));
        yAxis->setLabel(describeDimensions(shape, 0, matrix_.rowDimensions));
    }
    xAxis->setTicks(!shape.empty());
    yAxis->setTicks(shape.size() > 1 || isWrapped);
}

void HeatMap::zoomTo(const Region& region) {
    xAxis->setRange(plotRangeOf(region.columns));
    yAxis->setRange(plotRangeOf(region.rows));
    redraw();
}

void HeatMap::linkZoomWith(HeatMap& other) {
    const auto follow = [](HeatMap& leader, HeatMap& follower) {
        for (QCPAxis* QCustomPlot::*axis : {&QCustomPlot::xAxis, &QCustomPlot::yAxis}) {
            connect(leader.*axis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), &follower,
                    [&leader, &follower, axis] {
                        if (!leader.tensor_ || !follower.tensor_ ||
                            leader.matrix_.whole() != follower.matrix_.whole())
                            return;
                        (follower.*axis)->setRange((leader.*axis)->range());
                        follower.redraw();
                    });
        }
    };
    follow(*this, other);
    follow(other, *this);
}

void HeatMap::keepInside(QCPAxis& axis, int64_t size) {
    if (!tensor_) return;
    constexpr double kFewestShown = 4;
    constexpr double kRoundingSlack = 1e-3;
    const QCPRange whole = plotRangeOf({0, size});
    const QCPRange range = axis.range();
    const double span = std::clamp(range.size(), std::min(kFewestShown, whole.size()), whole.size());
    const double lower = std::clamp(range.center() - span / 2, whole.lower, whole.upper - span);
    if (std::abs(lower - range.lower) > kRoundingSlack || std::abs(span - range.size()) > kRoundingSlack)
        axis.setRange(lower, lower + span);
    rereadDelay_.start();
}

void HeatMap::read(bool mayBeSampled) {
    rereadDelay_.stop();
    if (!tensor_) return;
    constexpr int kPixelsPerCell = 3;  // enough for one cell to be seen
    constexpr QSize kAxesAndBar(150, 50);
    const QSize cells = ((size() - kAxesAndBar) / kPixelsPerCell).expandedTo({32, 32}).boundedTo({512, 512});
    const PictureRequest request{{elementsIn(yAxis->range()), elementsIn(xAxis->range())},
                                 cells.height(),
                                 cells.width(),
                                 mayBeSampled};
    const auto ask = [tensor = *tensor_, minus = minus_, request](Job& job) {
        Subject subject{tensor.ref()};
        if (minus) subject.minus = minus->ref();
        return tensor.checkpoint->service().picture(subject, request, job);
    };
    reader_.run(ask, [this](Picture picture) {
        if (picture.isSampled) read(false);
        layer_->setPicture(std::move(picture));
        setSpan(span_);
    });
}

void HeatMap::setSpan(int span) {
    span_ = span;
    const auto& magnitudes = picture().magnitudes;
    ownLimit_ = magnitudes[span] > 0 ? magnitudes[span] : magnitudes[0];
    applyColors();
    emit pictureChanged();
}

void HeatMap::setLeastLimit(double limit) {
    if (leastLimit_ == limit) return;
    leastLimit_ = limit;
    applyColors();
}

void HeatMap::showRankEdges(bool shown) {
    layer_->showRankEdges(shown);
    redraw();
}

void HeatMap::removeColorBar() {
    hasColorBar_ = false;
    plotLayout()->take(colorBar_);
    plotLayout()->simplify();
    colorBar_->setParent(this);
}

void HeatMap::applyColors() {
    const Colors colors = Colors::current();
    QCPColorGradient gradient;
    gradient.setLevelCount(255);  // odd, so that zero has a level of its own
    gradient.setColorStops({{0, colors.negative}, {0.5, colors.zero}, {1, colors.positive}});
    const double widest = std::max(ownLimit_, leastLimit_);
    const double limit = widest > 0 ? widest : 1;
    layer_->setColors(gradient, limit);
    colorBar_->setGradient(gradient);
    colorBar_->setDataRange({-limit, limit});
    redraw();
}

QString HeatMap::status() const {
    if (!tensor_) return {};
    if (picture().values.empty()) return tr("Reading…");
    if (picture().isSampled) return tr("Sampled; the exact picture follows");
    QString text = tr("Exact");
    if (picture().rowStep > 1 || picture().columnStep > 1) {
        text += tr(" · each cell is the most extreme of %1 × %2 elements")
                    .arg(picture().rowStep)
                    .arg(picture().columnStep);
    }
    if (const auto extreme = picture().extremeCell; extreme && qIsNaN(picture().at(*extreme)))
        text += tr(" · NaN is yellow");
    return text;
}

QString HeatMap::describeAt(QPoint pixel) const {
    if (!tensor_ || !axisRect()->rect().contains(pixel)) return {};
    const int64_t row = std::llround(yAxis->pixelToCoord(pixel.y()));
    const int64_t column = std::llround(xAxis->pixelToCoord(pixel.x()));
    const auto cell = picture().cellAt(row, column);
    if (!cell) return {};
    const int64_t index = std::min(row * matrix_.columns + column, matrix_.count - 1);
    const bool isOneElement = picture().rowStep == 1 && picture().columnStep == 1 && !picture().isSampled;
    const QString position = toQt(formatPosition(index, tensor_->form.shape));
    const QString value =
        formatValue(picture().at(*cell), minus_ || isFloating(tensor_->form.dtype) ? 9 : 17);
    QString text = (isOneElement ? tr("%1 = %2") : tr("around %1, most extreme: %2")).arg(position, value);
    const std::string& holder = picture().holderOf(*cell);
    if (!holder.empty()) text += tr(" · stored in %1").arg(toQt(holder));
    return text;
}

void HeatMap::recolor() {
    Plot::recolor();
    for (QCPAxis* side : colorBar_->axis()->axisRect()->axes()) recolorAxis(*side);
    applyColors();
}

void HeatMap::resizeEvent(QResizeEvent* event) {
    Plot::resizeEvent(event);
    if (tensor_) rereadDelay_.start();
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
    Plot::mouseMoveEvent(event);
    emit hovered(describeAt(event->pos()));
}

void HeatMap::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
    if (tensor_) resetZoom();
}

void HeatMap::leaveEvent(QEvent* /*event*/) {
    emit hovered({});
}

}  // namespace lens::ui
