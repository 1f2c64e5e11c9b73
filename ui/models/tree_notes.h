#pragma once

#include <unordered_map>

#include "ui/bridge/readings.h"

namespace lens::ui {

class TensorTree;

/// "lost, frozen", "outlier".
QString marksOf(const Readings& readings, const TensorInfo& tensor);

/// As much of a tree as a worker needs to sum up its branches, by node. A branch comes before all that is
/// under it.
struct OutlineRow {
    int parent = -1;
    const TensorInfo* tensor = nullptr;
};
using Outline = std::vector<OutlineRow>;

/// What the readings say of each row of a tree. A branch has the marks and the largest measures of what is
/// under it.
class TreeNotes {
public:
    TreeNotes() = default;
    /// For a worker.
    TreeNotes(const Outline& outline, ReadingsPtr readings);

    const ReadingsPtr& readings() const { return readings_; }
    QString marksAt(const TensorTree& tree, int node) const;
    /// Nothing if all is well there.
    std::optional<Severity> severityAt(const TensorTree& tree, int node) const;
    /// The finding behind a tensor's or a file's mark; null if there is none.
    const Finding* troubleAt(const TensorTree& tree, int node) const;
    std::optional<double> valueAt(const TensorTree& tree, int node, Measure measure) const;

private:
    struct Summary {
        std::array<std::optional<double>, kMeasures.size()> largest;
        int tensors = 0;
        int frozen = 0;
        int lost = 0;
        int troubled = 0;
        const Finding* worst = nullptr;
        bool hasSeveralTroubles = false;

        void merge(const Summary& other);
    };

    Summary summaryOf(int node, const TensorInfo* tensor) const;

    ReadingsPtr readings_;
    std::unordered_map<int, Summary> branches_;
};

}  // namespace lens::ui
