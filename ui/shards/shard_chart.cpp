#include "ui/shards/shard_chart.h"

#include <QPainter>
#include <set>

#include "core/base/text.h"
#include "core/values/place.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

constexpr int kChartMargin = 10;

}  // namespace

ShardPicture ShardPicture::of(DocumentPtr document, const Findings& findings, Job& job) {
    ShardPicture picture{.bars = document->service().shardMap(document->id(), findings, job)};
    for (const ShardBar& bar : picture.bars)
        picture.longestBar = std::max(picture.longestBar, bar.elements());
    for (const TensorInfo& tensor : document->tensors()) {
        picture.expertOfTensor.push_back(Place::of(tensor.name).anyExpert());
        picture.hasExperts = picture.hasExperts || picture.expertOfTensor.back() >= 0;
    }
    picture.document = std::move(document);
    return picture;
}

QString nameOfSplit(Split split) {
    const QStringList names{QObject::tr("whole"), QObject::tr("flat piece"), QObject::tr("rows"),
                            QObject::tr("columns"), QObject::tr("replica")};
    return names[static_cast<int>(split)];
}

void ShardChart::showPicture(ShardPicture picture) {
    picture_ = std::move(picture);
    currentBar_ = 0;
    layOutAgain();
}

void ShardChart::setColoring(Coloring coloring) {
    coloring_ = coloring;
    viewport()->update();
}

void ShardChart::select(int tensor) {
    selected_ = tensor;
    setAccessibleDescription(describeSelection());
    viewport()->update();
}

QString ShardChart::describeSelection() const {
    if (selected_ < 0 || !picture_.document) return {};
    std::vector<std::string> holders;
    std::set<Split> splits;
    for (const ShardBar& bar : picture_.bars) {
        for (const ShardBar::Segment& segment : bar.segments) {
            if (!isSelected(segment)) continue;
            if (holders.empty() || holders.back() != bar.holder) holders.push_back(bar.holder);
            if (segment.firstTensor == segment.lastTensor) splits.insert(segment.split);
        }
    }
    QStringList kinds;
    for (const Split split : splits) kinds << nameOfSplit(split);
    const TensorInfo& tensor = picture_.document->tensors()[selected_];
    QStringList phrases{toQt(tensor.name), tensor.isLost() ? tr("lost") : QString()};
    // A segment of several small tensors does not tell which of them it has.
    if (!kinds.isEmpty())
        phrases << kinds.join(", ")
                << (holders.size() == 1 ? toQt(holders[0]) : tr("on %1 ranks").arg(holders.size()));
    phrases.removeAll(QString());
    return phrases.join(" · ");
}

QSize ShardChart::layOut(QSize room) {
    constexpr size_t kMostMeasured = 64;
    const std::vector<ShardBar>& bars = picture_.bars;
    int labelWidth = 0;
    for (size_t i = bars.size() - std::min(bars.size(), kMostMeasured); i < bars.size(); ++i)
        labelWidth = std::max(labelWidth, fontMetrics().horizontalAdvance(toQt(bars[i].holder)));
    const int left = 2 * kChartMargin + std::min(labelWidth + 2, room.width() * 2 / 5);
    const int rows = static_cast<int>(bars.size());
    rowHeight_ = std::clamp((room.height() - kChartMargin) / std::max(rows, 1), fontMetrics().height() + 2,
                            4 * fontMetrics().height());
    const int sizeWidth = fontMetrics().horizontalAdvance(" 000.0 MB");
    firstBar_ = {left, kChartMargin, std::max(room.width() - left - sizeWidth, 1),
                 rowHeight_ - std::max(rowHeight_ / 5, 3)};
    return {room.width(), rows * rowHeight_ + kChartMargin};
}

std::vector<QRectF> ShardChart::boxesOf(int bar) const {
    const double pixelsPerElement = firstBar_.width() / static_cast<double>(picture_.longestBar);
    std::vector<QRectF> boxes;
    QRectF box(firstBar_.x(), firstBar_.y() + bar * rowHeight_, 0, firstBar_.height());
    const auto add = [&](int64_t elements, double leastWidth) {
        box.moveLeft(box.right());
        box.setWidth(std::max(static_cast<double>(elements) * pixelsPerElement, leastWidth));
        boxes.push_back(box);
    };
    for (const ShardBar::Segment& segment : picture_.bars[bar].segments) add(segment.elements, 0);
    constexpr double kVisiblePadding = 4;
    add(picture_.bars[bar].padding, picture_.bars[bar].padding > 0 ? kVisiblePadding : 0);
    return boxes;
}

QRect ShardChart::boxOf(int bar, int segment) const {
    return boxesOf(bar)[segment].toRect().translated(-offset());
}

QColor ShardChart::colorOf(Split split) {
    return categoryColor(static_cast<int>(split));
}

QColor ShardChart::colorOfRest(const QPalette& palette) {
    return blend(palette.base().color(), palette.text().color(), 0.2F);
}

QColor ShardChart::colorOf(const ShardBar::Segment& segment) const {
    if (coloring_ == Coloring::ByTensor) return categoryColor(segment.firstTensor);
    if (coloring_ == Coloring::BySplit) return colorOf(segment.split);
    const int expert = picture_.expertOfTensor[segment.firstTensor];
    return expert >= 0 ? categoryColor(expert) : colorOfRest(palette());
}

void ShardChart::paint(QPainter& painter, const QRect& shown) {
    const int last = std::min(shown.bottom() / rowHeight_, static_cast<int>(picture_.bars.size()) - 1);
    for (int bar = std::max(shown.top() / rowHeight_ - 1, 0); bar <= last; ++bar) paintBar(painter, bar);
}

void ShardChart::paintBar(QPainter& painter, int number) const {
    const ShardBar& bar = picture_.bars[number];
    const QRect whole = firstBar_.translated(0, number * rowHeight_);
    const QColor error = Colors::current().error;
    const QRect label(kChartMargin, whole.y(), whole.x() - 2 * kChartMargin, whole.height());
    painter.setPen(bar.trouble.empty() ? palette().text().color() : error);
    painter.drawText(label, Qt::AlignVCenter | Qt::TextDontClip,
                     fontMetrics().elidedText(toQt(bar.holder), Qt::ElideMiddle, label.width()));
    painter.setPen(palette().placeholderText().color());
    if (bar.fileBytes > 0)
        painter.drawText(whole.adjusted(whole.width() + 10, 0, whole.width(), 0),
                         Qt::AlignVCenter | Qt::TextDontClip, toQt(formatBytes(bar.fileBytes)));
    if (!bar.trouble.empty()) {
        painter.fillRect(whole, error);
        painter.setPen(palette().base().color());
        painter.drawText(whole, Qt::AlignCenter | Qt::TextDontClip,
                         bar.isMissing ? tr("missing") : tr("damaged"));
        return;
    }

    const std::vector<QRectF> boxes = boxesOf(number);
    for (size_t i = 0; i < bar.segments.size(); ++i) {
        constexpr double kWideEnoughForGap = 5;
        painter.fillRect(boxes[i].adjusted(0, 0, boxes[i].width() > kWideEnoughForGap ? -1 : 0, 0),
                         colorOf(bar.segments[i]));
    }
    painter.fillRect(boxes.back(), QBrush(palette().text().color(), Qt::Dense4Pattern));
    for (size_t i = 0; i < bar.segments.size(); ++i) {
        if (isSelected(bar.segments[i])) drawChoiceFrame(painter, boxes[i], palette());
    }
}

std::optional<ShardChart::Hit> ShardChart::hitAt(QPoint point) const {
    const int bar = (point.y() - kChartMargin) / rowHeight_;
    if (point.y() < kChartMargin || bar >= std::ssize(picture_.bars) || point.x() < firstBar_.x())
        return std::nullopt;
    const std::vector<QRectF> boxes = boxesOf(bar);
    const auto segment = std::ranges::upper_bound(boxes, point.x(), {}, &QRectF::right) - boxes.begin();
    if (segment == std::ssize(boxes) && picture_.bars[bar].trouble.empty()) return std::nullopt;
    return Hit{bar, static_cast<int>(segment)};
}

QString ShardChart::describeAt(QPoint point) const {
    const std::optional<Hit> hit = hitAt(point);
    if (!hit) return {};
    const ShardBar& bar = picture_.bars[hit->bar];
    if (!bar.trouble.empty()) return toQt(bar.trouble);
    if (hit->segment == std::ssize(bar.segments))
        return tr("padding · %1").arg(toQt(plural(bar.padding, "element")));
    const ShardBar::Segment& segment = bar.segments[hit->segment];
    QString name = toQt(picture_.document->tensors()[segment.firstTensor].name);
    if (segment.lastTensor > segment.firstTensor) name += tr(" and the small tensors after it");
    return QStringList{name, nameOfSplit(segment.split), toQt(plural(segment.elements, "element"))}.join(
        " · ");
}

void ShardChart::chooseAt(QPoint point) {
    const std::optional<Hit> hit = hitAt(point);
    if (!hit || !picture_.bars[hit->bar].trouble.empty() ||
        hit->segment >= std::ssize(picture_.bars[hit->bar].segments))
        return;
    currentBar_ = hit->bar;
    emit tensorChosen(picture_.bars[hit->bar].segments[hit->segment].firstTensor);
}

void ShardChart::moveChoice(int across, int down) {
    if (picture_.bars.empty()) return;
    currentBar_ = std::clamp(currentBar_ + down, 0, static_cast<int>(picture_.bars.size()) - 1);
    scrollToShow(firstBar_.translated(0, currentBar_ * rowHeight_));
    const std::vector<ShardBar::Segment>& segments = picture_.bars[currentBar_].segments;
    if (segments.empty()) return;
    const auto nearest =
        std::ranges::lower_bound(segments, selected_, {}, &ShardBar::Segment::lastTensor) - segments.begin();
    emit tensorChosen(
        segments[std::clamp<int64_t>(nearest + across, 0, std::ssize(segments) - 1)].firstTensor);
}

}  // namespace lens::ui
