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
    if (tensor->form.isLost || (minus && minus->form.isLost)) return HeatMap::tr("Its data is lost");
    if (tensor->form.count() == 0) return HeatMap::tr("It has no elements");
    return {};
}

QString wordsForPooling(Pooling pooling) {
    const QStringList words{HeatMap::tr("most extreme"), HeatMap::tr("root mean square"),
                            HeatMap::tr("mean")};
    return words[static_cast<int>(pooling)];
}

}  // namespace

HeatMap::HeatMap(Setting setting) {
    setFocusPolicy(Qt::StrongFocus);
    setAccessibleDescription(tr("Plus and minus zoom, the arrow keys move, and Home shows all."));
    setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    yAxis->setRangeReversed(true);
    xAxis->setTicker(wholeNumberTicker());
    yAxis->setTicker(wholeNumberTicker());
    xAxis->ticker()->setTickCount(4);

    if (setting == Setting::Alone) {
        layOutAlone();
    } else {
        layOutAsOneOfSeveral();
    }
    colorBar_->setBarWidth(10);
    colorBar_->setRangeDrag(false);
    colorBar_->setRangeZoom(false);
    colorBar_->axis()->setSubTicks(false);
    colorBar_->axis()->setNumberFormat("g");

    rereadDelay_.setSingleShot(true);
    rereadDelay_.setInterval(60);
    connect(&rereadDelay_, &QTimer::timeout, this, [this] { read(true); });
    connect(xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this,
            [this] { keepInside(*xAxis, matrix_.columns); });
    connect(yAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this,
            [this] { keepInside(*yAxis, matrix_.rows); });
    connect(&reader_, &JobRunner::failed, this, [this](const Finding& fault) {
        setMessage(headlineOfUnshown(fault));
        emit hovered(messageWithControls(fault));
    });
    HeatMap::recolor();
    showTensor({});
}

void HeatMap::layOutAlone() {
    auto* level = new QCPMarginGroup(this);
    axisRect()->setMarginGroup(QCP::msTop | QCP::msBottom, level);
    axisRect()->setMinimumMargins({15, 12, 6, 15});
    profiles_.emplace(*this, level);
    plotLayout()->addElement(0, 2, colorBar_);
    plotLayout()->setColumnSpacing(4);
    colorBar_->setMarginGroup(QCP::msTop | QCP::msBottom, level);
}

/// With margins that do not depend on the labels.
void HeatMap::layOutAsOneOfSeveral() {
    const int left = fontMetrics().horizontalAdvance("000,000") + 6;
    constexpr int kRight = 14;
    layer_->ringOnly(std::nullopt);
    xAxis->ticker()->setTickCount(2);
    axisRect()->setAutoMargins(QCP::msBottom);
    axisRect()->setMargins({left, 8, kRight, 0});
    colorBar_->setType(QCPAxis::atBottom);
    colorBar_->setAutoMargins(QCP::msNone);
    colorBar_->setMargins({left, 0, kRight, 0});
    colorBar_->axis()->ticker()->setTickCount(3);
    colorBar_->axis()->ticker()->setTickStepStrategy(QCPAxisTicker::tssMeetTickCount);
    colorBar_->axis()->setNumberPrecision(3);
    const int barHeight = fontMetrics().height() + 20;  // also while it is hidden
    colorBar_->setMinimumSize(0, barHeight);
    colorBar_->setMaximumSize(QWIDGETSIZE_MAX, barHeight);
    plotLayout()->addElement(1, 0, colorBar_);
    plotLayout()->setRowSpacing(2);
}

void HeatMap::showTensor(std::optional<TensorHandle> tensor, std::optional<TensorHandle> minus) {
    reader_.abandon();
    tensor_ = std::move(tensor);
    minus_ = std::move(minus);
    const QString obstacle = whyNothingIsShown(tensor_, minus_);
    if (!obstacle.isEmpty()) tensor_.reset();

    matrix_ = tensor_ ? MatrixShape::of(tensor_->form.shape) : MatrixShape();
    takePicture({});
    ownSpan_ = {};
    setMessage(obstacle);
    if (tensor_) {
        setOrigin(Origin::of({*tensor_, minus_}));
        if (profiles_) profiles_->setShown(matrix_.rowDimensions > 0);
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
                                 mayBeSampled,
                                 pooling_};
    const auto ask = [shown = ShownTensor{*tensor_, minus_}, request](Job& job) {
        return shown.service().picture(shown.subject(), request, job);
    };
    reader_.run(ask, [this](Picture picture) {
        if (picture.isSampled) read(false);
        takePicture(std::move(picture));
        setSpan(span_);
    });
}

void HeatMap::takePicture(Picture picture) {
    const bool isAllZero = !picture.values.empty() && !picture.isSampled && !picture.extremeCell;
    QString remark = minus_ ? tr("No difference") : tr("All zero");
    if (minus_ && minus_->form.dtype >= DType::C32) remark += tr(" in magnitude");
    if (picture.region != picture.matrix.whole()) remark += tr(" in this part");
    remark_->setText(isAllZero ? remark : QString());
    colorBar_->setVisible(!picture.values.empty() && !isAllZero);
    if (profiles_) profiles_->showPicture(picture);
    layer_->setPicture(std::move(picture));
}

void HeatMap::setSpan(int span) {
    span_ = span;
    const auto& magnitudes = picture().magnitudes;
    ownSpan_ = {picture().centre, magnitudes[span] > 0 ? magnitudes[span] : magnitudes[0]};
    applyColors();
    emit pictureChanged();
}

void HeatMap::setSharedSpan(std::optional<ColorSpan> span) {
    if (std::exchange(sharedSpan_, span) != span) applyColors();
}

void HeatMap::setPooling(std::optional<Pooling> pooling) {
    if (std::exchange(pooling_, pooling) != pooling) read(true);
}

void HeatMap::ring(std::optional<int64_t> element) {
    layer_->ringOnly(element);
    redraw();
}

void HeatMap::showRankEdges(bool shown) {
    layer_->showRankEdges(shown);
    redraw();
}

void HeatMap::applyColors() {
    const Colors colors = Colors::current();
    QCPColorGradient gradient;
    gradient.setLevelCount(255);  // odd, so that zero has a level of its own
    gradient.setColorStops({{0, colors.negative}, {0.5, colors.zero}, {1, colors.positive}});
    ColorSpan span = sharedSpan_.value_or(ownSpan_);
    if (span.limit == 0) span.limit = span.centre != 0 ? std::abs(span.centre) : 1;
    layer_->setColors(gradient, span);

    // A root mean square is never negative, so the bar leaves that part out.
    const bool isCut = picture().pooling == Pooling::RootMeanSquare && span.centre < span.limit;
    if (isCut) {
        const QColor ofZero =
            blend(colors.zero, colors.negative, static_cast<float>(span.centre / span.limit));
        gradient.setColorStops(
            {{0, ofZero}, {span.centre / (span.centre + span.limit), colors.zero}, {1, colors.positive}});
    }
    colorBar_->setGradient(gradient);
    colorBar_->setDataRange({isCut ? 0 : span.centre - span.limit, span.centre + span.limit});
    redraw();
}

QString HeatMap::status() const {
    if (!tensor_) return {};
    if (picture().values.empty()) return tr("Reading…");
    if (picture().isSampled) return tr("Sampled; the exact picture follows");
    QString text = tr("Exact");
    if (picture().isPooled()) {
        text += tr(" · each cell is the %1 of %2 × %3 elements")
                    .arg(wordsForPooling(picture().pooling))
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
    const bool isOneElement = !picture().isPooled() && !picture().isSampled;
    const QString position = toQt(formatPosition(index, tensor_->form.shape));
    const QString value =
        formatValue(picture().at(*cell), minus_ || isFloating(tensor_->form.dtype) ? 9 : 17);
    QString text = isOneElement
                       ? tr("%1 = %2").arg(position, value)
                       : tr("around %1, %2: %3").arg(position, wordsForPooling(picture().pooling), value);
    const std::string& holder = picture().holderOf(*cell);
    if (!holder.empty()) text += tr(" · stored in %1").arg(toQt(holder));
    return text;
}

void HeatMap::recolor() {
    Plot::recolor();
    for (QCPAxis* side : colorBar_->axis()->axisRect()->axes()) recolorAxis(*side);
    if (profiles_) profiles_->recolor(Colors::current().accent, palette().placeholderText().color());
    applyColors();
}

void HeatMap::resizeEvent(QResizeEvent* event) {
    Plot::resizeEvent(event);
    if (tensor_) rereadDelay_.start();
}

void HeatMap::keyPressEvent(QKeyEvent* event) {
    if (!tensor_) return Plot::keyPressEvent(event);
    const auto zoom = [this](double factor) {
        for (QCPAxis* axis : {xAxis, yAxis}) axis->scaleRange(factor);
    };
    const auto pan = [](QCPAxis* axis, int direction) {
        axis->moveRange(direction * axis->range().size() / 4);
    };
    switch (event->key()) {
        case Qt::Key_Plus:
        case Qt::Key_Equal: zoom(0.5); break;
        case Qt::Key_Minus: zoom(2); break;
        case Qt::Key_Left: pan(xAxis, -1); break;
        case Qt::Key_Right: pan(xAxis, 1); break;
        case Qt::Key_Up: pan(yAxis, -1); break;
        case Qt::Key_Down: pan(yAxis, 1); break;
        case Qt::Key_Home: resetZoom(); break;
        default: return Plot::keyPressEvent(event);
    }
    redraw();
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
