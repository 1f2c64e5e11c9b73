#pragma once

#include "ui/bridge/readings.h"
#include "ui/plots/bar_plot.h"

namespace lens::ui {

/// Some tensors of a model; with no names, all of them.
struct TensorScope {
    QString title;
    std::vector<std::string> names;
};

/// Two steps of a run at one layer, neither of which need be the open one.
struct LayerQuestion {
    SaveAddress earlier;
    SaveAddress later;
    TensorScope layer;
    std::string tensor;  // to start on
};

/// The open checkpoint and another, compared. Changes are those from side A to side B, relative to A.
struct StepComparison {
    enum class Against { Earlier, Open, Other };

    /// For a worker. With no steps to tell which is earlier, it is the open one.
    static std::shared_ptr<const StepComparison> of(DocumentPtr document, OpenCheckpointPtr other,
                                                    Against against, TensorScope scope, Job& job);

    const OpenCheckpointPtr& other() const { return a == document->checkpoint() ? b : a; }
    /// "changed", "frozen", "stuck".
    QString statusOf(const TensorDiff& tensor) const;
    /// Trained from one step to the other, and yet the same.
    bool isStuck(const TensorDiff& tensor) const;

    DocumentPtr document;
    OpenCheckpointPtr a;
    OpenCheckpointPtr b;
    TensorScope scope;
    Diff diff;
    std::shared_ptr<const Changes> changes;
    QString summary;
    int64_t stuck = 0;
    int64_t nonFinite = 0;  // tensors with NaN or Inf where the other side has a number
};

using StepComparisonPtr = std::shared_ptr<const StepComparison>;

/// What the table and the chart show of a comparison. Tensors go by their places in its diff.
struct ComparisonRows {
    enum Column { kTensor, kStatus, kLargest, kRelative };

    struct Query {
        QString filter;
        int sortColumn = -1;  // none: mismatches and stuck tensors first, then the model's own order
        bool descending = false;
    };

    /// For a worker.
    static ComparisonRows of(const StepComparison& comparison, const Query& query);

    std::vector<int> tensors;
    int mostChangedRow = 0;
    std::vector<BarPlot::Bar> layers;  // each as tall as the relative change of its most changed tensor
    std::vector<int> tensorOfLayer;
};

}  // namespace lens::ui
