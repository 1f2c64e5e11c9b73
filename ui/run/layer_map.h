#pragma once

#include <QString>
#include <cmath>

#include "ui/bridge/run_watch.h"

namespace lens::ui {

enum class RunMeasure { Change, Norm };

/// A stretch of the axis of steps.
struct StepSpan {
    double from = 0;
    double to = 0;
};

/// A history as a table of layers by steps.
struct LayerMap {
    struct Row {
        QString label;  // "6", "embed_tokens"
        QString title;  // "model.layers.6"
        std::vector<size_t> tensors;
    };

    struct Cell {
        double value = TensorTrace::kUnknown;  // infinite where a weight is NaN or Inf
        std::optional<size_t> tensor;          // that changed most
        bool hasJump = false;
    };

    /// For a worker.
    static std::shared_ptr<const LayerMap> of(const HistoryPtr& history, RunMeasure measure);

    const Cell& cellAt(size_t row, size_t step) const { return cells[row * spans.size() + step]; }
    std::optional<size_t> findTensor(const std::string& name) const;
    /// Nothing for a buffer.
    std::optional<size_t> rowOf(size_t tensor) const;
    /// "in progress", "damaged", "not read yet", "first step"; empty for a step that has colours.
    QString whyBlank(size_t step) const;

    HistoryPtr history;
    RunMeasure measure = RunMeasure::Change;
    bool isBySteps = true;        // and not by the count of saves, for lack of their numbers
    std::vector<StepSpan> spans;  // each from the step before to its own
    std::vector<Row> rows;
    std::vector<Cell> cells;
    double least = HUGE_VAL;  // what the colours span
    double most = 0;
};

using LayerMapPtr = std::shared_ptr<const LayerMap>;

}  // namespace lens::ui
