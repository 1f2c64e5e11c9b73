#include "ui/pages/tree_panel.h"

#include <QHBoxLayout>
#include <QHeaderView>
#include <unordered_set>

#include "ui/widgets/roomy_delegate.h"

namespace lens::ui {

TreePanel::TreePanel() {
    filter_->setObjectName("filter");
    filter_->setPlaceholderText(tr("Filter by name or mark"));
    filter_->setClearButtonEnabled(true);
    grouping_->setObjectName("grouping");
    grouping_->addItems({tr("By group"), tr("By module"), tr("By file and rank")});

    view_->setObjectName("tree");
    view_->setModel(model_);
    view_->setItemDelegate(new RoomyDelegate(view_));
    view_->setUniformRowHeights(true);
    view_->setAlternatingRowColors(true);
    view_->setIndentation(14);

    view_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    view_->setContextMenuPolicy(Qt::ActionsContextMenu);
    QHeaderView& header = *view_->header();
    header.setStretchLastSection(false);
    header.setSectionResizeMode(kName, QHeaderView::Stretch);
    header.setResizeContentsPrecision(200);
    header.setSectionsClickable(true);
    header.setSortIndicator(-1, Qt::AscendingOrder);
    header.setSortIndicatorClearable(true);

    auto* controls = new QHBoxLayout;
    controls->addWidget(filter_, 1);
    controls->addWidget(grouping_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(controls);
    layout->addWidget(view_);

    connect(filter_, &QLineEdit::textChanged, this, &TreePanel::rebuild);
    connect(grouping_, &QComboBox::currentIndexChanged, this, &TreePanel::rebuild);
    connect(&header, &QHeaderView::sortIndicatorChanged, this, &TreePanel::rebuild);
    connect(view_, &QTreeView::activated, this, [this](const QModelIndex& index) {
        if (model_->nodeAt(index).tensor != nullptr) emit tensorActivated();
    });
    connect(view_, &QTreeView::expanded, this, [this] {
        if (grouping() == static_cast<int>(Grouping::Files)) fitColumns();
    });
    connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            &TreePanel::selectionChanged);
    connect(view_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) {
                const Tensor* tensor = model_->nodeAt(current).tensor;
                if (tensor == nullptr || tensor == chosen_) return;
                chosen_ = tensor;
                currentName_ = tensor->name;
                emit tensorChosen(tensor);
            });
}

void TreePanel::showCheckpoint(CheckpointPtr checkpoint) {
    checkpoint_ = std::move(checkpoint);
    chosen_ = nullptr;
    model_->setTree({});
    emit selectionChanged();
    rebuild();
}

void TreePanel::revealTensor(const std::string& name) {
    currentName_ = name;
    filter_->clear();
    if (grouping() == static_cast<int>(Grouping::Files)) setGrouping(static_cast<int>(Grouping::Groups));
    rebuild();
}

void TreePanel::revealFile(const fs::path& path) {
    fileToReveal_ = path;
    filter_->clear();
    setGrouping(static_cast<int>(Grouping::Files));
    rebuild();
}

void TreePanel::focusFilter() {
    filter_->setFocus();
    filter_->selectAll();
}

void TreePanel::setContextActions(const QList<QAction*>& actions) {
    view_->addActions(actions);
}

void TreePanel::setGrouping(int index) {
    grouping_->setCurrentIndex(std::clamp(index, 0, grouping_->count() - 1));
}

std::vector<const Tensor*> TreePanel::selectedTensors() const {
    std::vector<const Tensor*> tensors;
    std::unordered_set<const Tensor*> seen;
    for (const QItemSelectionRange& range : view_->selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row) {
            for (const Tensor* tensor : model_->tensorsUnder(model_->index(row, 0, range.parent()))) {
                if (seen.insert(tensor).second) tensors.push_back(tensor);
            }
        }
    }
    return tensors;
}

void TreePanel::rebuild() {
    if (!checkpoint_) return;
    QHeaderView& header = *view_->header();
    header.setSortIndicatorShown(header.sortIndicatorSection() >= 0);
    const TreeQuery query{static_cast<Grouping>(grouping()), filter_->text(), header.sortIndicatorSection(),
                          header.sortIndicatorOrder() == Qt::DescendingOrder};
    builder_.run([checkpoint = checkpoint_, query](Job& job) { return TensorTree(checkpoint, query, job); },
                 [this](TensorTree tree) { showTree(std::move(tree)); });
}

void TreePanel::showTree(TensorTree tree) {
    model_->setTree(std::move(tree));
    expandSensibly();
    const fs::path file = std::exchange(fileToReveal_, {});
    const Tensor* wanted = file.empty() ? checkpoint_->tensors.find(currentName_) : nullptr;
    QModelIndex current = model_->find([&](const TensorTree::Node& node) {
        return node.file != nullptr ? node.file->path == file : wanted != nullptr && node.tensor == wanted;
    });
    if (!current.isValid() && file.empty()) {
        current = model_->find([](const TensorTree::Node& node) {
            return node.tensor != nullptr && node.tensor->weights().shape().size() == 2;
        });
        if (!current.isValid())
            current = model_->find([](const TensorTree::Node& node) { return node.tensor != nullptr; });
    }
    view_->setCurrentIndex(current);
    view_->scrollTo(current);
    fitColumns();
    emit selectionChanged();
}

void TreePanel::expandSensibly() {
    constexpr int kEasilyShown = 3000;
    const TensorTree& tree = model_->tree();
    if (tree.query().grouping == Grouping::Files || tree.size() > kEasilyShown) return;
    if (tree.query().grouping == Grouping::Groups || !tree.query().filter.isEmpty())
        return view_->expandAll();
    view_->expandToDepth(1);
}

void TreePanel::fitColumns() {
    for (int column = kMarks; column < kTreeColumnCount; ++column) view_->resizeColumnToContents(column);
}

}  // namespace lens::ui
