#include "ui/overview/grid_layout.h"

#include <QtMath>
#include <algorithm>

#include "core/base/checked.h"

namespace lens::ui {
namespace {

using Block = GridLayout::Block;

/// A role with many experts is wider than one with none, but not in proportion.
Block blockOfStack(const ModelGrid::Stack& stack, int width, const QFontMetrics& font) {
    constexpr double kNarrowestRole = 20;
    constexpr double kWidestRole = 130;
    constexpr double kNarrowestExpert = 1;
    constexpr double kRoleGap = 2;
    const auto extraOf = [](const ModelGrid::Role& role) { return std::sqrt(role.experts); };
    double extras = 0;
    for (const ModelGrid::Role& role : stack.roles) extras += extraOf(role);

    double left = GridLayout::kMargin + font.horizontalAdvance(QString::number(stack.layers.back()) + "  ");
    const int overhang =
        std::min(font.horizontalAdvance(stack.roles.back().label), GridLayout::kWidestLabel) * 2 / 3;
    const double spare = width - left - overhang - kNarrowestRole * static_cast<double>(stack.roles.size());
    const double unit = std::clamp(spare / extras, 0.0, kWidestRole - kNarrowestRole);
    Block block{.stack = &stack, .rows = static_cast<int>(stack.layers.size())};
    for (const ModelGrid::Role& role : stack.roles) {
        const double slotWidth = std::max((kNarrowestRole + unit * extraOf(role) - kRoleGap) / role.slotCount,
                                          kNarrowestExpert * role.experts / role.slotCount);
        const double gap = role.slotCount > 1 && slotWidth > 5 ? 1 : 0;
        for (int slot = 0; slot < role.slotCount; ++slot, left += slotWidth)
            block.columns.push_back({std::round(left), std::round(left + slotWidth) - gap});
        left += kRoleGap;
    }
    return block;
}

Block blockOfOthers(const std::vector<int>& others, int width, const QFontMetrics& font) {
    constexpr size_t kMostNamed = 60;
    Block block{.others = &others, .hasNamesInCells = others.size() <= kMostNamed};
    const int narrowest = block.hasNamesInCells ? font.horizontalAdvance("embed_tokens.weight") : 14;
    const int usable = std::max(width - GridLayout::kMargin, narrowest);
    const int cellWidth =
        std::min(usable / std::min(usable / narrowest, static_cast<int>(others.size())), 2 * narrowest);
    for (int left = GridLayout::kMargin; left + cellWidth <= GridLayout::kMargin + usable; left += cellWidth)
        block.columns.push_back({static_cast<double>(left), left + cellWidth - 2.0});
    block.rows = static_cast<int>(ceilDivide(std::ssize(others), block.slotCount()));
    block.rowHeight = block.hasNamesInCells ? font.height() + 9 : cellWidth;
    return block;
}

int heightOfHeading(const Block& block, const QFontMetrics& font) {
    const int title = GridLayout::kMargin + font.height() + 4;
    if (block.stack == nullptr) return title;
    int widest = 0;
    for (const ModelGrid::Role& role : block.stack->roles)
        widest = std::max(widest, font.horizontalAdvance(role.label));
    return title +
           qCeil(std::min(widest, GridLayout::kWidestLabel) *
                 qSin(qDegreesToRadians(GridLayout::kLabelAngle))) +
           6;
}

}  // namespace

int GridLayout::Block::tensorAt(int row, int slot) const {
    if (stack != nullptr) return stack->tensorAt(row, slot);
    const size_t place = static_cast<size_t>(row) * slotCount() + slot;
    return place < others->size() ? (*others)[place] : -1;
}

QRectF GridLayout::Block::boxAt(int row, int slot) const {
    const int gap = rowHeight > 10 ? 2 : 1;
    return {columns[slot].left, static_cast<double>(top + row * rowHeight),
            columns[slot].right - columns[slot].left, static_cast<double>(rowHeight - gap)};
}

GridLayout::GridLayout(const ModelGrid& grid, QSize room, const QFontMetrics& font) {
    for (const ModelGrid::Stack& stack : grid.stacks)
        blocks_.push_back(blockOfStack(stack, room.width(), font));
    if (!grid.others.empty()) blocks_.push_back(blockOfOthers(grid.others, room.width(), font));

    int spare = room.height();
    int layers = 0;
    for (const Block& block : blocks_) {
        spare -= heightOfHeading(block, font) + (block.stack != nullptr ? 0 : block.rows * block.rowHeight);
        layers += block.stack != nullptr ? block.rows : 0;
    }
    constexpr int kTallestRow = 56;
    // Many small stacks must scroll anyway, and gain little from thin rows.
    const int thinnest = layers >= 12 * std::ssize(grid.stacks) ? 6 : font.height();
    const int layerHeight =
        std::clamp(spare / std::max(layers, 1), std::min(thinnest, kTallestRow), kTallestRow);

    int top = 0;
    int right = 0;
    for (Block& block : blocks_) {
        if (block.stack != nullptr) block.rowHeight = layerHeight;
        block.titleTop = top + kMargin;
        block.top = top + heightOfHeading(block, font);
        top = block.top + block.rows * block.rowHeight;
        right = std::max(right, qCeil(block.columns.back().right));
    }
    size_ = {right > room.width() ? right + kWidestLabel : right, top + kMargin};
}

void GridLayout::forEachCellIn(const QRect& area, const std::function<void(const Cell&)>& visit) const {
    for (size_t number = 0; number < blocks_.size(); ++number) {
        const Block& block = blocks_[number];
        if (area.bottom() < block.top) return;
        const int lastRow = std::min((area.bottom() - block.top) / block.rowHeight, block.rows - 1);
        const auto firstSlot =
            static_cast<int>(std::ranges::upper_bound(block.columns, area.left(), {}, &Block::Column::right) -
                             block.columns.begin());
        for (int row = std::max((area.top() - block.top) / block.rowHeight, 0); row <= lastRow; ++row) {
            for (int slot = firstSlot; slot < block.slotCount() && block.columns[slot].left <= area.right();
                 ++slot) {
                if (block.tensorAt(row, slot) >= 0) visit({number, row, slot});
            }
        }
    }
}

std::optional<GridLayout::Cell> GridLayout::cellAt(QPoint point) const {
    std::optional<Cell> found;
    forEachCellIn({point, QSize(1, 1)}, [&found](const Cell& cell) { found = cell; });
    return found;
}

std::optional<GridLayout::Cell> GridLayout::cellOf(int tensor) const {
    for (size_t number = 0; number < blocks_.size() && tensor >= 0; ++number) {
        const Block& block = blocks_[number];
        const std::vector<int>& tensors = block.stack != nullptr ? block.stack->tensors : *block.others;
        const auto place = static_cast<int>(std::ranges::find(tensors, tensor) - tensors.begin());
        if (place < std::ssize(tensors))
            return Cell{number, place / block.slotCount(), place % block.slotCount()};
    }
    return std::nullopt;
}

std::optional<GridLayout::Cell> GridLayout::neighbourOf(Cell cell, int across, int down) const {
    while (true) {
        cell.slot += across;
        cell.row += down;
        if (cell.slot < 0 || cell.slot >= blocks_[cell.block].slotCount()) return std::nullopt;
        if (cell.row < 0) {
            if (cell.block == 0) return std::nullopt;
            cell = {cell.block - 1, blocks_[cell.block - 1].rows - 1, 0};
        } else if (cell.row >= blocks_[cell.block].rows) {
            if (cell.block + 1 == blocks_.size()) return std::nullopt;
            cell = {cell.block + 1, 0, 0};
        }
        if (tensorAt(cell) >= 0) return cell;
    }
}

}  // namespace lens::ui
