#pragma once

#include <QString>
#include <vector>

#include "ui/models/tree_notes.h"

namespace lens::ui {

enum class Grouping { Groups, Modules, Files };
enum TreeColumn { kName, kMarks, kShape, kDType, kElements, kSize, kFirstMeasure };
constexpr int kTreeColumnCount = kFirstMeasure + static_cast<int>(kMeasures.size());

struct TreeQuery {
    Grouping grouping = Grouping::Groups;
    QString filter;       // see NameFilter
    int sortColumn = -1;  // none: the model's own order
    bool descending = false;

    bool operator==(const TreeQuery&) const = default;
    /// Whether new readings may change which rows there are, or their order.
    bool dependsOnReadings() const {
        return !filter.isEmpty() || sortColumn == kMarks || sortColumn >= kFirstMeasure;
    }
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
        bool isAbsent = false;    // a file that should be there
        int layers = 0;           // of a branch that holds a stack of them
        std::vector<int> children;

        QString label() const;
    };
    static constexpr int kRoot = 0;

    /// For a worker.
    static TensorTree build(const ReadingsPtr& readings, TreeQuery query, Job& job);

    TensorTree() = default;
    TensorTree(TensorTree&&) = default;  // no copies, as the nodes point into `slices_`
    TensorTree& operator=(TensorTree&&) = default;

    const DocumentPtr& document() const { return document_; }
    const TreeQuery& query() const { return query_; }
    /// The numbers of the tensors that pass the filter.
    const std::vector<int>& shown() const { return shown_; }
    const Node& node(int id) const { return nodes_[id]; }
    int size() const { return static_cast<int>(nodes_.size()); }

    const TreeNotes& notes() const { return notes_; }
    /// Empty for a tree of files, whose branches sum nothing up.
    const std::shared_ptr<const Outline>& outline() const { return outline_; }
    /// Made from this tree's outline.
    void setNotes(TreeNotes notes) { notes_ = std::move(notes); }

    int fileNumberOf(int fileNode) const;
    const FileShare& shareOf(int fileNode) const { return shares_[fileNumberOf(fileNode)]; }
    void fill(int fileNode, std::vector<Slice> slices);

private:
    int add(int parent, Node node);
    void addTensor(int parent, const TensorInfo& tensor, size_t nameStart);
    void groupByOptimizer();
    void addFolded(int branch, const std::vector<const TensorInfo*>& tensors);
    void groupByModule();
    void groupByFile(Job& job);
    Outline makeOutline() const;
    void sortChildren(int parent);
    void orderChildren(int parent, int column, bool isDescending);

    DocumentPtr document_;
    TreeQuery query_;
    std::vector<int> shown_;
    std::vector<FileShare> shares_;
    std::vector<std::vector<Slice>> slices_;
    std::vector<Node> nodes_{Node{}};
    std::shared_ptr<const Outline> outline_ = std::make_shared<const Outline>();
    TreeNotes notes_;
};

}  // namespace lens::ui
