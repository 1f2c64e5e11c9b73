#pragma once

#include <QString>
#include <vector>

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens::ui {

enum class Grouping { Groups, Modules, Files };
enum TreeColumn { kName, kMarks, kShape, kDType, kElements, kSize, kTreeColumnCount };

struct TreeQuery {
    Grouping grouping = Grouping::Groups;
    QString filter;       // words that a name must all contain
    int sortColumn = -1;  // none: the model's own order
    bool descending = false;
};

/// The rows of the tree, filtered and sorted on a worker so that the model only has to show them.
class TensorTree {
public:
    struct Node {
        QString label;
        const Tensor* tensor = nullptr;
        const CheckpointFile* file = nullptr;
        Part slice;  // of a tensor under a file
        int64_t elements = 0;
        int64_t bytes = 0;
        int parent = -1;
        int row = 0;
        std::vector<int> children;
        bool isUnfilled = false;  // a file's tensors are listed on demand: ranks times tensors is too many
    };
    static constexpr int kRoot = 0;

    TensorTree() = default;
    TensorTree(CheckpointPtr checkpoint, TreeQuery query, const Job& job);

    const TreeQuery& query() const { return query_; }
    const Node& node(int id) const { return nodes_[id]; }
    int size() const { return static_cast<int>(nodes_.size()); }

    /// The rows under an unfilled file, to be handed to `fill`.
    std::vector<Node> slicesIn(int fileNode) const;
    void fill(int fileNode, std::vector<Node> slices);

private:
    int add(int parent, Node node);
    void addTensor(int parent, const Tensor& tensor, QString label);
    void groupByOptimizer();
    void groupByModule();
    void groupByFile(const Job& job);
    void sortChildren(int parent);

    CheckpointPtr checkpoint_;
    TreeQuery query_;
    std::vector<const Tensor*> tensors_;  // those that pass the filter
    std::vector<Node> nodes_{Node{}};
};

}  // namespace lens::ui
