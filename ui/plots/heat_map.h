#pragma once

#include <QTimer>

#include "ui/bridge/document.h"
#include "ui/plots/heat_layer.h"
#include "ui/plots/plot.h"
#include "ui/plots/profile_strips.h"

namespace lens::ui {

/// A tensor as a zoomable picture. It asks only for what is visible: first a sample, then all of it.
class HeatMap : public Plot {
    Q_OBJECT

public:
    /// Alone, it has profiles along its edges. As one of several, its picture is as large as its neighbours',
    /// and it rings only what it is told to.
    enum class Setting { Alone, OneOfSeveral };

    explicit HeatMap(Setting setting);

    /// With `minus`, which has the same shape, it shows their difference. Nothing clears the map.
    void showTensor(std::optional<TensorHandle> tensor, std::optional<TensorHandle> minus = {});
    void zoomTo(const Region& region);
    void resetZoom() { zoomTo(matrix_.whole()); }
    /// Keeps both maps on the same elements.
    void linkZoomWith(HeatMap& other);

    /// The colours span that fraction of the cells' magnitudes, as an index into `Picture::kFractions`.
    void setSpan(int span);
    /// In place of its own, so that two maps can share a scale.
    void setSharedSpan(std::optional<ColorSpan> span);
    ColorSpan ownSpan() const { return ownSpan_; }
    /// With nothing, the one that is readable at each zoom.
    void setPooling(std::optional<Pooling> pooling);
    void showRankEdges(bool shown);
    void ring(std::optional<int64_t> element);
    std::optional<Picture::Cell> ringedCell() const { return layer_->ringedCell(); }
    /// "No difference", written across a picture that is blank for that reason.
    QString remark() const { return remark_->text(); }

    const MatrixShape& matrix() const { return matrix_; }
    const Picture& picture() const { return layer_->picture(); }
    QPoint pixelOf(int64_t row, int64_t column) const {
        return layer_->pixelsOf({{row, 1}, {column, 1}}).center().toPoint();
    }
    bool isSettled() const { return !reader_.isBusy() && !rereadDelay_.isActive(); }

    /// "Exact", "Sampled", and what a cell stands for.
    QString status() const;
    QString describeAt(QPoint pixel) const;

signals:
    void pictureChanged();
    /// Empty when the pointer leaves the cells.
    void hovered(const QString& description);

protected:
    void recolor() override;
    void resizeEvent(QResizeEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    void layOutAlone();
    void layOutAsOneOfSeveral();
    void takePicture(Picture picture);
    void keepInside(QCPAxis& axis, int64_t size);
    void labelAxes();
    void read(bool mayBeSampled);
    void applyColors();

    std::optional<TensorHandle> tensor_;
    std::optional<TensorHandle> minus_;
    MatrixShape matrix_;
    HeatLayer* layer_ = new HeatLayer(this);
    QCPColorScale* colorBar_ = new QCPColorScale(this);
    std::optional<ProfileStrips> profiles_;
    QCPItemText* remark_ = addCaption(Qt::AlignCenter, {0.55, 0.4});
    std::optional<Pooling> pooling_;
    int span_ = 0;
    ColorSpan ownSpan_;
    std::optional<ColorSpan> sharedSpan_;
    QTimer rereadDelay_;
    JobRunner reader_;
};

}  // namespace lens::ui
