#pragma once

#include <QFontMetrics>
#include <functional>

#include "ui/overview/model_grid.h"

namespace lens::ui {

/// Where the cells of a model's grid lie. They shrink to fit the room, as far as they stay visible.
class GridLayout {
public:
    /// A stack, or the tensors outside the layers, which wrap into rows.
    struct Block {
        int tensorAt(int row, int slot) const;
        QRectF boxAt(int row, int slot) const;
        int slotCount() const { return static_cast<int>(columns.size()); }

        struct Column {
            double left = 0;
            double right = 0;
        };

        const ModelGrid::Stack* stack = nullptr;
        const std::vector<int>* others = nullptr;
        int titleTop = 0;
        int top = 0;  // of the first row
        int rows = 0;
        int rowHeight = 1;
        std::vector<Column> columns;
        bool hasNamesInCells = false;
    };

    struct Cell {
        size_t block = 0;
        int row = 0;
        int slot = 0;
    };

    static constexpr int kMargin = 10;
    static constexpr int kWidestLabel = 140;
    static constexpr double kLabelAngle = 40;

    GridLayout() = default;
    /// The grid must outlive it.
    GridLayout(const ModelGrid& grid, QSize room, const QFontMetrics& font);

    QSize size() const { return size_; }
    const std::vector<Block>& blocks() const { return blocks_; }
    int tensorAt(const Cell& cell) const { return blocks_[cell.block].tensorAt(cell.row, cell.slot); }
    QRectF boxOf(const Cell& cell) const { return blocks_[cell.block].boxAt(cell.row, cell.slot); }

    /// Visits those that have a tensor.
    void forEachCellIn(const QRect& area, const std::function<void(const Cell&)>& visit) const;
    std::optional<Cell> cellAt(QPoint point) const;
    std::optional<Cell> cellOf(int tensor) const;
    /// The next one with a tensor in that direction; up and down lead on into other blocks.
    std::optional<Cell> neighbourOf(Cell cell, int across, int down) const;

private:
    std::vector<Block> blocks_;
    QSize size_;
};

}  // namespace lens::ui
