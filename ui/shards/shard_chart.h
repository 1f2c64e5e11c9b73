#pragma once

#include "ui/bridge/document.h"
#include "ui/widgets/canvas.h"

namespace lens::ui {

/// The ranks' bars, with what painting them takes.
struct ShardPicture {
    /// For a worker.
    static ShardPicture of(DocumentPtr document, const Findings& findings, Job& job);

    DocumentPtr document;
    std::vector<ShardBar> bars;
    std::vector<int> expertOfTensor;  // -1 outside the experts
    int64_t longestBar = 1;
    bool hasExperts = false;
};

/// "rows", "flat piece".
QString nameOfSplit(Split split);

/// One bar for each rank, its segments as long as the weights that it holds of each tensor.
class ShardChart : public Canvas {
public:
    enum class Coloring { ByTensor, BySplit, ByExpert };

    void showPicture(ShardPicture picture);
    const ShardPicture& picture() const { return picture_; }
    void setColoring(Coloring coloring);
    void select(int tensor);
    /// "model.norm.weight · flat piece · on 8 ranks".
    QString describeSelection() const;
    /// In the viewport.
    QRect boxOf(int bar, int segment) const;

    static QColor colorOf(Split split);
    static QColor colorOfRest(const QPalette& palette);

protected:
    QSize layOut(QSize room) override;
    void paint(QPainter& painter, const QRect& shown) override;
    QString describeAt(QPoint point) const override;
    void chooseAt(QPoint point) override;
    void moveChoice(int across, int down) override;

private:
    struct Hit {
        int bar = 0;
        int segment = 0;  // past the last for the padding
    };

    /// One for each segment, and one for the padding.
    std::vector<QRectF> boxesOf(int bar) const;
    std::optional<Hit> hitAt(QPoint point) const;
    void paintBar(QPainter& painter, int number) const;
    QColor colorOf(const ShardBar::Segment& segment) const;
    bool isSelected(const ShardBar::Segment& segment) const {
        return selected_ >= segment.firstTensor && selected_ <= segment.lastTensor;
    }

    ShardPicture picture_;
    Coloring coloring_ = Coloring::ByTensor;
    int selected_ = -1;
    int currentBar_ = 0;
    QRect firstBar_;
    int rowHeight_ = 1;
};

}  // namespace lens::ui
