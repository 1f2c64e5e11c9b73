#include "ui/models/tensor_tree_model.h"

#include <QFont>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

std::string describeSlice(const Slice& slice, const TensorInfo& tensor) {
    if (slice.count == tensor.count()) return "all of " + formatShape(tensor.shape);
    return formatPosition(slice.first, tensor.shape) + " – " + formatPosition(slice.last, tensor.shape);
}

QString cellText(const TensorTree::Node& node, int column) {
    if (column == kName) return node.label();
    if (column == kElements) return toQt(formatCount(node.elements));
    if (column == kSize) return toQt(formatBytes(node.bytes));
    if (node.tensor == nullptr)
        return column == kShape && node.file != nullptr ? toQt(node.file->role) : QString();

    const TensorInfo& tensor = *node.tensor;
    if (column == kMarks) return toQt(separatedBy(tensor.marks(), ", "));
    if (node.slice == nullptr)
        return column == kShape ? toQt(formatShape(tensor.shape)) : toQt(nameOf(tensor.dtype()));
    return column == kShape ? toQt(describeSlice(*node.slice, tensor)) : toQt(nameOf(node.slice->dtype));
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

void TensorTreeModel::fill(int fileNode, std::vector<Slice> slices) {
    if (slices.empty()) return tree_.fill(fileNode, {});
    beginInsertRows(indexOf(fileNode), 0, static_cast<int>(slices.size()) - 1);
    tree_.fill(fileNode, std::move(slices));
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
            return node.tensor->isLost() ? Colors::current().error : Colors::current().accent;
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
