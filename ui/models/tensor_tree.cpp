#include "ui/models/tensor_tree.h"

#include <QCoreApplication>
#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/values/place.h"
#include "ui/bridge/strings.h"
#include "ui/models/name_filter.h"

namespace lens::ui {
namespace {

QString branchLabel(const CheckpointInfo& checkpoint, const TensorInfo& tensor) {
    constexpr std::array kKinds{QT_TRANSLATE_NOOP("Tree", "Parameters"), QT_TRANSLATE_NOOP("Tree", "Frozen"),
                                QT_TRANSLATE_NOOP("Tree", "Buffers")};
    if (tensor.group < 0)
        return QCoreApplication::translate("Tree", kKinds[static_cast<size_t>(tensor.kind)]);
    const Group& group = checkpoint.groups[tensor.group];
    QString label = QCoreApplication::translate("Tree", "Group %1").arg(tensor.group);
    if (!group.name.empty()) label += " “" + toQt(group.name) + "”";
    return group.settings().empty() ? label : label + " · " + toQt(group.settings());
}

QString labelOfFile(const CheckpointFile& file, const CheckpointInfo& checkpoint) {
    const fs::path relative = file.path.lexically_relative(checkpoint.location.path);
    const bool isBelow = !relative.empty() && !relative.native().starts_with('.');
    const QString name = fromPath(isBelow ? relative : file.path.filename());
    return file.rank < 0 ? name : toQt(file.holder(checkpoint.facts.grid)) + " · " + name;
}

}  // namespace

QString TensorTree::Node::label() const {
    return tensor != nullptr ? toQt(std::string_view(tensor->name).substr(nameStart)) : branchLabel;
}

TensorTree TensorTree::build(const ReadingsPtr& readings, TreeQuery query, Job& job) {
    TensorTree tree;
    tree.document_ = readings->document;
    tree.query_ = std::move(query);

    const NameFilter filter(tree.query_.filter);
    const std::vector<TensorInfo>& tensors = tree.document_->tensors();
    for (int number = 0; number < std::ssize(tensors); ++number) {
        if (filter.isEmpty() ||
            filter.passes(toQt(tensors[number].name), marksOf(*readings, tensors[number])))
            tree.shown_.push_back(number);
    }
    job.throwIfCancelled();
    switch (tree.query_.grouping) {
        case Grouping::Groups: tree.groupByOptimizer(); break;
        case Grouping::Modules: tree.groupByModule(); break;
        case Grouping::Files: tree.groupByFile(job); break;
    }
    tree.outline_ = std::make_shared<const Outline>(tree.makeOutline());
    tree.notes_ = TreeNotes(*tree.outline_, readings);
    for (int id = 0; id < tree.size(); ++id) tree.sortChildren(id);
    return tree;
}

Outline TensorTree::makeOutline() const {
    Outline outline;
    if (query_.grouping == Grouping::Files) return outline;
    for (const Node& node : nodes_) outline.push_back({node.parent, node.tensor});
    return outline;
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
        if (query_.filter.isEmpty() && query_.sortColumn < 0) {
            addFolded(branch, members);
        } else {
            for (const TensorInfo* tensor : members) addTensor(branch, *tensor, 0);
        }
    }
}

/// A stack of like layers becomes one branch, with one for each layer and each expert.
void TensorTree::addFolded(int branch, const std::vector<const TensorInfo*>& tensors) {
    constexpr size_t kFewestFolded = 3;
    std::map<std::string, std::set<int>> layersOfStack;
    for (const TensorInfo* tensor : tensors) {
        const Place place = Place::of(tensor->name);
        if (place.isInLayer() && !place.role.empty()) layersOfStack[place.stack].insert(place.layer);
    }

    std::set<int> numbered;  // the branches whose rows are layers or experts
    std::map<std::pair<int, QString>, int> branches;
    const auto branchUnder = [&](int parent, const QString& label) {
        const auto [known, isNew] = branches.try_emplace({parent, label}, size());
        return isNew ? add(parent, {.branchLabel = label}) : known->second;
    };
    for (const TensorInfo* tensor : tensors) {
        const Place place = Place::of(tensor->name);
        const size_t layers =
            place.isInLayer() && !place.role.empty() ? layersOfStack[place.stack].size() : 0;
        if (layers < kFewestFolded) {
            addTensor(branch, *tensor, 0);
            continue;
        }
        const int stack = branchUnder(
            branch, place.stack.empty() ? QCoreApplication::translate("Tree", "layers") : toQt(place.stack));
        nodes_[stack].layers = static_cast<int>(layers);
        numbered.insert(stack);
        int parent = branchUnder(stack, QString::number(place.layer));
        std::string_view label = place.role;
        if (const size_t star = label.rfind("*."); place.expert >= 0 && star != std::string_view::npos) {
            parent = branchUnder(branchUnder(parent, toQt(label.substr(0, star - 1))),
                                 QString::number(place.expert));
            numbered.insert(nodes_[parent].parent);
            label.remove_prefix(star + 2);
        }
        addTensor(parent, *tensor, tensor->name.size() - label.size());
    }
    // A safetensors file lists layer 10 before layer 2.
    for (const int id : numbered) orderChildren(id, kName, /*isDescending=*/false);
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
    for (const CheckpointFile& file : info.absentFiles)
        add(kRoot, {.branchLabel = labelOfFile(file, info), .file = &file, .isAbsent = true});
    for (size_t number = 0; number < info.files.size(); ++number) {
        const CheckpointFile& file = info.files[number];
        const int64_t elements = shares_[number].elements;
        if (elements == 0 && !query_.filter.isEmpty()) continue;
        add(kRoot, {.branchLabel = labelOfFile(file, info),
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
    if (query_.sortColumn >= 0) orderChildren(parent, query_.sortColumn, query_.descending);
}

void TensorTree::orderChildren(int parent, int column, bool isDescending) {
    struct Keyed {
        std::string text;
        double number = 0;
        int id = 0;
    };
    std::vector<int>& children = nodes_[parent].children;
    std::vector<Keyed> keyed;
    for (const int id : children) {
        const Node& child = nodes_[id];
        Keyed& key = keyed.emplace_back(Keyed{.id = id});
        switch (column) {
            case kName: key.text = child.label().toStdString(); break;
            case kElements: key.number = static_cast<double>(child.elements); break;
            case kSize: key.number = static_cast<double>(child.bytes); break;
            case kMarks:
                key.number = notes_.severityAt(*this, id) ? 1 : 0;
                key.text = notes_.marksAt(*this, id).toStdString();
                break;
            case kShape: key.text = child.tensor != nullptr ? formatShape(child.tensor->shape) : ""; break;
            case kDType: key.text = child.tensor != nullptr ? nameOf(child.tensor->dtype()) : ""; break;
            default: key.number = notes_.valueAt(*this, id, kMeasures[column - kFirstMeasure]).value_or(-1);
        }
    }
    const auto isBefore = [](const Keyed& a, const Keyed& b) {
        return a.number != b.number ? a.number < b.number : naturalLess(a.text, b.text);
    };
    std::ranges::stable_sort(keyed, [&](const Keyed& a, const Keyed& b) {
        return isDescending ? isBefore(b, a) : isBefore(a, b);
    });
    for (size_t row = 0; row < keyed.size(); ++row) {
        children[row] = keyed[row].id;
        nodes_[children[row]].row = static_cast<int>(row);
    }
}

}  // namespace lens::ui
