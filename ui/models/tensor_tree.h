#pragma once

#include <QString>
#include <vector>

#include "ui/bridge/document.h"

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
        QString branchLabel;
        const TensorInfo* tensor = nullptr;
        const CheckpointFile* file = nullptr;
        const Slice* slice = nullptr;  // of a tensor under a file
        int64_t elements = 0;
        int64_t bytes = 0;
        int parent = -1;
        int row = 0;
        int nameStart = 0;        // where a tensor's label starts in its name
        bool isUnfilled = false;  // a file's tensors are listed on demand: ranks times tensors is too many
        std::vector<int> children;

        QString label() const;
    };
    static constexpr int kRoot = 0;

    /// For a worker.
    static TensorTree build(DocumentPtr document, TreeQuery query, Job& job);

    TensorTree() = default;
    TensorTree(TensorTree&&) = default;  // no copies, as the nodes point into `slices_`
    TensorTree& operator=(TensorTree&&) = default;

    const DocumentPtr& document() const { return document_; }
    const TreeQuery& query() const { return query_; }
    /// The numbers of the tensors that pass the filter.
    const std::vector<int>& shown() const { return shown_; }
    const Node& node(int id) const { return nodes_[id]; }
    int size() const { return static_cast<int>(nodes_.size()); }

    int fileNumberOf(int fileNode) const;
    const FileShare& shareOf(int fileNode) const { return shares_[fileNumberOf(fileNode)]; }
    void fill(int fileNode, std::vector<Slice> slices);

private:
    int add(int parent, Node node);
    void addTensor(int parent, const TensorInfo& tensor, size_t nameStart);
    void groupByOptimizer();
    void groupByModule();
    void groupByFile(Job& job);
    void sortChildren(int parent);

    DocumentPtr document_;
    TreeQuery query_;
    std::vector<int> shown_;
    std::vector<FileShare> shares_;
    std::vector<std::vector<Slice>> slices_;
    std::vector<Node> nodes_{Node{}};
};

}  // namespace lens::ui
