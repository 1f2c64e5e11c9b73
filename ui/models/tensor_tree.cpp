#include "ui/models/tensor_tree.h"

#include <QCoreApplication>
#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString branchLabel(const CheckpointInfo& checkpoint, const TensorInfo& tensor) {
    constexpr std::array kKinds{QT_TRANSLATE_NOOP("Tree", "Parameters"), QT_TRANSLATE_NOOP("Tree", "Frozen"),
                                QT_TRANSLATE_NOOP("Tree", "Buffers")};
    if (tensor.group < 0)
        return QCoreApplication::translate("Tree", kKinds[static_cast<size_t>(tensor.kind)]);
    const Group& group = checkpoint.groups[tensor.group];
    QStringList phrases{QCoreApplication::translate("Tree", "Group %1").arg(tensor.group),
                        toQt(group.settings()), toQt(group.name)};
    phrases.removeAll(QString());
    return phrases.join(" · ");
}

bool passesFilter(const TensorInfo& tensor, const QStringList& words) {
    if (words.empty()) return true;
    const QString text = toQt(tensor.name + ' ' + separatedBy(tensor.marks(), " "));
    return std::ranges::all_of(words,
                               [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); });
}

QString labelOfFile(const CheckpointFile& file, const Location& location) {
    const fs::path relative = file.path.lexically_relative(location.path);
    const bool isBelow = !relative.empty() && !relative.native().starts_with('.');
    const QString name = fromPath(isBelow ? relative : file.path.filename());
    return file.rank < 0 ? name : toQt(file.holder()) + " · " + name;
}

}  // namespace

QString TensorTree::Node::label() const {
    return tensor != nullptr ? toQt(std::string_view(tensor->name).substr(nameStart)) : branchLabel;
}

TensorTree TensorTree::build(DocumentPtr document, TreeQuery query, Job& job) {
    TensorTree tree;
    tree.document_ = std::move(document);
    tree.query_ = std::move(query);

    const QStringList words = tree.query_.filter.split(' ', Qt::SkipEmptyParts);
    const std::vector<TensorInfo>& tensors = tree.document_->tensors();
    for (int number = 0; number < std::ssize(tensors); ++number) {
        if (passesFilter(tensors[number], words)) tree.shown_.push_back(number);
    }
    job.throwIfCancelled();
    switch (tree.query_.grouping) {
        case Grouping::Groups: tree.groupByOptimizer(); break;
        case Grouping::Modules: tree.groupByModule(); break;
        case Grouping::Files: tree.groupByFile(job); break;
    }
    for (int id = 0; id < tree.size(); ++id) tree.sortChildren(id);
    return tree;
}

int TensorTree::add(int parent, Node node) {
    node.parent = parent;
    node.row = static_cast<int>(nodes_[parent].children.size());
    nodes_[parent].children.push_back(size());
    nodes_.push_back(std::move(node));
    return size() - 1;
}

void TensorTree::addTensor(int parent, const TensorInfo& tensor, size_t nameStart) {
    const int64_t elements = tensor.count();
    const int64_t bytes = tensor.bytes();
    add(parent,
        {.tensor = &tensor, .elements = elements, .bytes = bytes, .nameStart = static_cast<int>(nameStart)});
    for (int id = parent; id >= 0 && !tensor.isAlias(); id = nodes_[id].parent) {
        nodes_[id].elements += elements;
        nodes_[id].bytes += bytes;
    }
}

void TensorTree::groupByOptimizer() {
    // The groups, then the other kinds.
    std::map<std::pair<int, int>, std::vector<const TensorInfo*>> branches;
    for (const int number : shown_) {
        const TensorInfo& tensor = document_->tensors()[number];
        branches[{tensor.group >= 0 ? -1 : static_cast<int>(tensor.kind), tensor.group}].push_back(&tensor);
    }
    nodes_.reserve(1 + branches.size() + shown_.size());
    for (const auto& [order, members] : branches) {
        const int branch = add(kRoot, {.branchLabel = branchLabel(document_->info(), *members[0])});
        for (const TensorInfo* tensor : members) addTensor(branch, *tensor, 0);
    }
}

void TensorTree::groupByModule() {
    constexpr int kDeepest = 32;
    std::unordered_map<std::string_view, int> modules;
    for (const int number : shown_) {
        const TensorInfo& tensor = document_->tensors()[number];
        const std::string_view name = tensor.name;
        int parent = kRoot;
        size_t start = 0;
        for (int depth = 0; depth < kDeepest && name.find('.', start) != std::string_view::npos; ++depth) {
            const size_t dot = name.find('.', start);
            const auto [module, isNew] = modules.emplace(name.substr(0, dot), size());
            if (isNew) add(parent, {.branchLabel = toQt(name.substr(start, dot - start))});
            parent = module->second;
            start = dot + 1;
        }
        addTensor(parent, tensor, start);
    }
}

void TensorTree::groupByFile(Job& job) {
    const CheckpointInfo& info = document_->info();
    shares_ = document_->service().fileShares(info.id, shown_, job);
    for (size_t number = 0; number < info.files.size(); ++number) {
        const CheckpointFile& file = info.files[number];
        const int64_t elements = shares_[number].elements;
        if (elements == 0 && !query_.filter.isEmpty()) continue;
        add(kRoot, {.branchLabel = labelOfFile(file, info.location),
                    .file = &file,
                    .elements = elements,
                    .bytes = file.bytes,
                    .isUnfilled = elements > 0});
    }
}

int TensorTree::fileNumberOf(int fileNode) const {
    return static_cast<int>(nodes_[fileNode].file - document_->info().files.data());
}

void TensorTree::fill(int fileNode, std::vector<Slice> slices) {
    nodes_[fileNode].isUnfilled = false;
    slices_.push_back(std::move(slices));
    for (const Slice& slice : slices_.back()) {
        add(fileNode, {.tensor = &document_->tensors()[slice.tensor],
                       .slice = &slice,
                       .elements = slice.count,
                       .bytes = slice.count * sizeOf(slice.dtype)});
    }
    sortChildren(fileNode);
}

void TensorTree::sortChildren(int parent) {
    if (query_.sortColumn < 0) return;
    struct Keyed {
        std::string text;
        int64_t number = 0;
        int id = 0;
    };
    std::vector<int>& children = nodes_[parent].children;
    std::vector<Keyed> keyed;
    for (const int id : children) {
        const Node& child = nodes_[id];
        Keyed& key = keyed.emplace_back(Keyed{.id = id});
        switch (query_.sortColumn) {
            case kName: key.text = child.label().toStdString(); break;
            case kElements: key.number = child.elements; break;
            case kSize: key.number = child.bytes; break;
            case kMarks:
                key.text = child.tensor != nullptr ? separatedBy(child.tensor->marks(), " ") : "";
                break;
            case kShape: key.text = child.tensor != nullptr ? formatShape(child.tensor->shape) : ""; break;
            default: key.text = child.tensor != nullptr ? nameOf(child.tensor->dtype()) : "";
        }
    }
    const auto isBefore = [](const Keyed& a, const Keyed& b) {
        return a.number != b.number ? a.number < b.number : naturalLess(a.text, b.text);
    };
    std::ranges::stable_sort(keyed, [&](const Keyed& a, const Keyed& b) {
        return query_.descending ? isBefore(b, a) : isBefore(a, b);
    });
    for (size_t row = 0; row < keyed.size(); ++row) {
        children[row] = keyed[row].id;
        nodes_[children[row]].row = static_cast<int>(row);
    }
}

}  // namespace lens::ui
