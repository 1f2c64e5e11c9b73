#pragma once

#include <QTimer>

#include "ui/bridge/document.h"
#include "ui/plots/heat_layer.h"
#include "ui/plots/plot.h"

namespace lens::ui {

/// A tensor as a zoomable picture. It asks only for what is visible: first a sample, then all of it.
class HeatMap : public Plot {
    Q_OBJECT

public:
    HeatMap();

    /// With `minus`, which has the same shape, it shows their difference. Nothing clears the map.
    void showTensor(std::optional<TensorHandle> tensor, std::optional<TensorHandle> minus = {});
    void zoomTo(const Region& region);
    void resetZoom() { zoomTo(matrix_.whole()); }
    /// Keeps both maps on the same elements.
    void linkZoomWith(HeatMap& other);

    /// The colours span that fraction of the cells' magnitudes, as an index into `Picture::kFractions`.
    void setSpan(int span);
    /// Widens the colours to at least this, so that two maps can share a scale.
    void setLeastLimit(double limit);
    double ownLimit() const { return ownLimit_; }
    void showRankEdges(bool shown);
    /// For a map that shares its neighbour's scale.
    void removeColorBar();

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
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    void keepInside(QCPAxis& axis, int64_t size);
    void labelAxes();
    void read(bool mayBeSampled);
    void applyColors();

    std::optional<TensorHandle> tensor_;
    std::optional<TensorHandle> minus_;
    MatrixShape matrix_;
    HeatLayer* layer_ = new HeatLayer(this);
    QCPColorScale* colorBar_ = new QCPColorScale(this);
    bool hasColorBar_ = true;
    int span_ = 0;
    double ownLimit_ = 0;
    double leastLimit_ = 0;
    QTimer rereadDelay_;
    JobRunner reader_;
};

}  // namespace lens::ui
