#include "ui/models/tensor_tree_model.h"

#include <QFont>
#include <QScopedValueRollback>

#include "core/base/text.h"
#include "core/model/summary.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

std::string describeSlice(const TensorTree::Node& node) {
    const Shape& shape = node.tensor->weights().shape();
    if (node.elements == node.tensor->weights().count()) return "all of " + formatShape(shape);
    return formatPosition(node.slice.first, shape) + " – " + formatPosition(node.slice.last, shape);
}

QString cellText(const TensorTree::Node& node, int column) {
    if (column == kName) return node.label;
    if (column == kElements) return toQt(formatCount(node.elements));
    if (column == kSize) return toQt(formatBytes(node.bytes));
    if (node.tensor == nullptr)
        return column == kShape && node.file != nullptr ? toQt(node.file->role) : QString();
    const Source& weights = node.tensor->weights();
    const bool isSlice = node.slice.storage != nullptr;
    if (column == kMarks) return toQt(join(marksOf(*node.tensor), ", "));
    if (column == kShape) return toQt(isSlice ? describeSlice(node) : formatShape(weights.shape()));
    const bool isModuleCopy = isSlice && node.bytes != node.elements * sizeOf(weights.dtype());
    return toQt(nameOf(isModuleCopy ? node.tensor->states[State::Module]->dtype() : weights.dtype()));
}

QString cellTooltip(const TensorTree::Node& node, int column) {
    if (column == kElements) return toQt(formatExact(node.elements));
    if (column == kSize) return toQt(formatExact(node.bytes) + " bytes");
    if (column == kName && node.file != nullptr) return fromPath(node.file->path);
    if (column == kName && node.tensor != nullptr) return toQt(node.tensor->name);
    if (column == kMarks && node.tensor != nullptr && node.tensor->isAlias())
        return toQt("tied to " + node.tensor->owner);
    return cellText(node, column);
}

QVariant alignmentOf(int column) {
    return static_cast<int>((column >= kElements ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
}

}  // namespace

void TensorTreeModel::setTree(TensorTree tree) {
    const QScopedValueRollback changing(isChanging_, true);
    beginResetModel();
    tree_ = std::move(tree);
    endResetModel();
}

QModelIndex TensorTreeModel::find(const std::function<bool(const TensorTree::Node&)>& fits) const {
    for (int id = TensorTree::kRoot + 1; id < tree_.size(); ++id) {
        if (fits(tree_.node(id))) return indexOf(id);
    }
    return {};
}

std::vector<const Tensor*> TensorTreeModel::tensorsUnder(const QModelIndex& index) const {
    std::vector<const Tensor*> tensors;
    for (std::vector<int> pending{idOf(index)}; !pending.empty();) {
        const int id = pending.back();
        pending.pop_back();
        const TensorTree::Node& node = tree_.node(id);
        if (node.tensor != nullptr) tensors.push_back(node.tensor);
        if (node.isUnfilled)
            std::ranges::transform(tree_.slicesIn(id), std::back_inserter(tensors),
                                   &TensorTree::Node::tensor);
        pending.insert(pending.end(), node.children.rbegin(), node.children.rend());
    }
    return tensors;
}

QModelIndex TensorTreeModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? createIndex(row, column, nodeAt(parent).children[row])
                                         : QModelIndex();
}

QModelIndex TensorTreeModel::parent(const QModelIndex& child) const {
    return indexOf(nodeAt(child).parent);
}

int TensorTreeModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(nodeAt(parent).children.size());
}

void TensorTreeModel::fetchMore(const QModelIndex& parent) {
    if (!canFetchMore(parent) || isChanging_) return;
    const QScopedValueRollback changing(isChanging_, true);
    std::vector<TensorTree::Node> slices = tree_.slicesIn(idOf(parent));
    if (slices.empty()) return tree_.fill(idOf(parent), {});
    beginInsertRows(parent, 0, static_cast<int>(slices.size()) - 1);
    tree_.fill(idOf(parent), std::move(slices));
    endInsertRows();
}

QVariant TensorTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const TensorTree::Node& node = nodeAt(index);
    switch (role) {
        case Qt::DisplayRole: return cellText(node, index.column());
        case Qt::ToolTipRole: {
            const QString text = cellTooltip(node, index.column());
            return text.isEmpty() ? QVariant() : asTooltip(text);
        }
        case Qt::TextAlignmentRole: return alignmentOf(index.column());
        case Qt::FontRole: {
            QFont bold;
            bold.setBold(true);
            return node.tensor == nullptr && tree_.query().grouping == Grouping::Groups ? bold : QVariant();
        }
        case Qt::ForegroundRole:
            if (index.column() != kMarks || node.tensor == nullptr) return {};
            return node.tensor->weights().firstLoss() != nullptr ? Colors::current().error
                                                                 : Colors::current().accent;
        default: return {};
    }
}

QVariant TensorTreeModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal) return {};
    if (role == Qt::TextAlignmentRole) return alignmentOf(section);
    const QStringList titles{
        tr("Name"),  tr("Marks"),    tree_.query().grouping == Grouping::Files ? tr("Slice") : tr("Shape"),
        tr("Dtype"), tr("Elements"), tr("Size")};
    return role == Qt::DisplayRole ? titles.value(section) : QVariant();
}

}  // namespace lens::ui
