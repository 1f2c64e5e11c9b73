#include "ui/models/tensor_tree.h"

#include <QCoreApplication>
#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/model/summary.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString branchLabel(const Checkpoint& checkpoint, const Tensor& tensor) {
    constexpr std::array kKinds{QT_TRANSLATE_NOOP("Tree", "Parameters"), QT_TRANSLATE_NOOP("Tree", "Frozen"),
                                QT_TRANSLATE_NOOP("Tree", "Buffers")};
    if (tensor.group < 0)
        return QCoreApplication::translate("Tree", kKinds[static_cast<size_t>(tensor.kind)]);
    const Group& group = checkpoint.groups[tensor.group];
    QStringList parts{QCoreApplication::translate("Tree", "Group %1").arg(tensor.group),
                      toQt(group.settings()), toQt(group.name)};
    parts.removeAll(QString());
    return parts.join(" · ");
}

/// Visits where the weights lie, and where a separate 16-bit copy does.
void visitStoredParts(const Tensor& tensor, const std::function<void(const Part&, const Source&)>& visit) {
    for (const State state : {State::Weights, State::Module}) {
        if (state == State::Module && !tensor.hasSeparateModuleCopy()) continue;
        const Source& source = *tensor.states[state];
        source.visitParts(source.whole(), [&](const Part& part) {
            if (part.storage != nullptr) visit(part, source);
        });
    }
}

}  // namespace

TensorTree::TensorTree(CheckpointPtr checkpoint, TreeQuery query, const Job& job)
    : checkpoint_(std::move(checkpoint)), query_(std::move(query)) {
    const QStringList words = query_.filter.split(' ', Qt::SkipEmptyParts);
    for (const Tensor& tensor : checkpoint_->tensors) {
        const QString text = words.empty() ? QString() : toQt(tensor.name + ' ' + join(marksOf(tensor), " "));
        if (std::ranges::all_of(
                words, [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); }))
            tensors_.push_back(&tensor);
    }
    job.throwIfCancelled();
    switch (query_.grouping) {
        case Grouping::Groups: groupByOptimizer(); break;
        case Grouping::Modules: groupByModule(); break;
        case Grouping::Files: groupByFile(job); break;
    }
    for (int id = 0; id < size(); ++id) sortChildren(id);
}

int TensorTree::add(int parent, Node node) {
    node.parent = parent;
    node.row = static_cast<int>(nodes_[parent].children.size());
    nodes_[parent].children.push_back(size());
    nodes_.push_back(std::move(node));
    return size() - 1;
}

void TensorTree::addTensor(int parent, const Tensor& tensor, QString label) {
    const Source& weights = tensor.weights();
    add(parent, {.label = std::move(label),
                 .tensor = &tensor,
                 .elements = weights.count(),
                 .bytes = weights.bytes()});
    for (int id = parent; id >= 0 && !tensor.isAlias(); id = nodes_[id].parent) {
        nodes_[id].elements += weights.count();
        nodes_[id].bytes += weights.bytes();
    }
}

void TensorTree::groupByOptimizer() {
    std::map<std::pair<int, int>, std::vector<const Tensor*>> branches;
    for (const Tensor* tensor : tensors_)
        branches[{tensor->group >= 0 ? -1 : static_cast<int>(tensor->kind), tensor->group}].push_back(tensor);
    for (const auto& [order, members] : branches) {
        const int branch = add(kRoot, {.label = branchLabel(*checkpoint_, *members[0])});
        for (const Tensor* tensor : members) addTensor(branch, *tensor, toQt(tensor->name));
    }
}

void TensorTree::groupByModule() {
    constexpr int kDeepest = 32;
    std::unordered_map<std::string_view, int> modules;
    for (const Tensor* tensor : tensors_) {
        const std::string_view name = tensor->name;
        int parent = kRoot;
        size_t start = 0;
        for (int depth = 0; depth < kDeepest && name.find('.', start) != std::string_view::npos; ++depth) {
            const size_t dot = name.find('.', start);
            const auto [module, isNew] = modules.emplace(name.substr(0, dot), size());
            if (isNew) add(parent, {.label = toQt(name.substr(start, dot - start))});
            parent = module->second;
            start = dot + 1;
        }
        addTensor(parent, *tensor, toQt(name.substr(start)));
    }
}

void TensorTree::groupByFile(const Job& job) {
    std::unordered_map<const InputFile*, int64_t> elements;
    for (const Tensor* tensor : tensors_) {
        job.throwIfCancelled();
        if (!tensor->isAlias())
            visitStoredParts(*tensor, [&](const Part& part, const Source&) {
                elements[&part.storage->file()] += part.count;
            });
    }
    std::unordered_map<std::string, int64_t> elementsByPath;
    for (const auto& [file, count] : elements) elementsByPath[file->path()] += count;
    for (const CheckpointFile& file : checkpoint_->files) {
        const int64_t count = elementsByPath[file.path];
        const fs::path relative = file.path.lexically_relative(checkpoint_->location.path);
        const QString name =
            fromPath(relative.begin()->native().starts_with('.') ? file.path.filename() : relative);
        const QString label = file.rank < 0 ? name : toQt(file.holder()) + " · " + name;
        if (count > 0 || query_.filter.isEmpty())
            add(kRoot, {.label = label,
                        .file = &file,
                        .elements = count,
                        .bytes = file.bytes,
                        .isUnfilled = count > 0});
    }
}

std::vector<TensorTree::Node> TensorTree::slicesIn(int fileNode) const {
    const auto input = std::ranges::find(checkpoint_->inputs, nodes_[fileNode].file->path, &InputFile::path);
    std::vector<Node> slices;
    for (const Tensor* tensor : tensors_) {
        if (tensor->isAlias() || input == checkpoint_->inputs.end()) continue;
        const Source* sliced = nullptr;
        visitStoredParts(*tensor, [&](const Part& part, const Source& source) {
            if (&part.storage->file() != input->get() || (sliced != nullptr && sliced != &source)) return;
            if (sliced == nullptr)
                slices.push_back({.label = toQt(tensor->name), .tensor = tensor, .slice = part});
            sliced = &source;
            Node& slice = slices.back();
            slice.slice.last = std::max(slice.slice.last, part.last);
            slice.elements += part.count;
            slice.bytes += part.count * sizeOf(source.dtype());
        });
    }
    return slices;
}

void TensorTree::fill(int fileNode, std::vector<Node> slices) {
    nodes_[fileNode].isUnfilled = false;
    for (Node& slice : slices) add(fileNode, std::move(slice));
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
            case kName: key.text = child.label.toStdString(); break;
            case kElements: key.number = child.elements; break;
            case kSize: key.number = child.bytes; break;
            case kMarks: key.text = child.tensor != nullptr ? join(marksOf(*child.tensor), " ") : ""; break;
            case kShape:
                key.text = child.tensor != nullptr ? formatShape(child.tensor->weights().shape()) : "";
                break;
            default: key.text = child.tensor != nullptr ? nameOf(child.tensor->weights().dtype()) : "";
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
