#include "ui/pages/tree_panel.h"

#include <QHBoxLayout>
#include <QHeaderView>
#include <map>
#include <unordered_set>

#include "ui/models/group_row_delegate.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

std::vector<const TensorInfo*> withoutRepeats(const std::vector<const TensorInfo*>& tensors) {
    std::vector<const TensorInfo*> distinct;
    std::unordered_set<const TensorInfo*> seen;
    for (const TensorInfo* tensor : tensors) {
        const bool isNew = seen.insert(tensor).second;
        if (isNew) distinct.push_back(tensor);
    }
    return distinct;
}

}  // namespace

TreePanel::TreePanel() {
    identify(filter_, "filter", tr("Filter"));
    filter_->setPlaceholderText(tr("Filter by name, mark or glob, such as *.mlp.*"));
    noMatch_->setObjectName("noMatch");
    noMatch_->hide();
    identify(grouping_, "grouping", tr("Grouping"));
    grouping_->addItems({tr("By group"), tr("By module"), tr("By file and rank")});

    identify(view_, "tree", tr("Tensors"));
    view_->setModel(model_);
    view_->setItemDelegate(new GroupRowDelegate(view_));
    view_->setUniformRowHeights(true);
    view_->setAlternatingRowColors(true);
    view_->setIndentation(14);

    view_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    view_->setContextMenuPolicy(Qt::ActionsContextMenu);
    columns_ = std::make_unique<TreeColumns>(*view_);

    auto* controls = new QHBoxLayout;
    controls->addWidget(filter_, 1);
    controls->addWidget(grouping_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(controls);
    layout->addWidget(noMatch_);
    layout->addWidget(view_, 1);

    connect(filter_, &QLineEdit::textChanged, this, &TreePanel::rebuild);
    connect(grouping_, &QComboBox::currentIndexChanged, this, [this] {
        columns_->suit(static_cast<Grouping>(grouping()));
        rebuild();
    });
    connect(filter_, &QLineEdit::textChanged, this, &TreePanel::filterChanged);
    connect(view_->header(), &QHeaderView::sortIndicatorChanged, this, &TreePanel::rebuild);
    connect(view_, &QTreeView::activated, this, [this](const QModelIndex& index) {
        if (model_->nodeAt(index).tensor != nullptr) emit tensorActivated();
    });
    connect(view_, &QTreeView::expanded, this, [this](const QModelIndex& index) {
        if (model_->nodeAt(index).isUnfilled) fillFile(TensorTreeModel::idOf(index));
        spanIfOpenGroup(index);
    });
    connect(view_, &QTreeView::collapsed, this, &TreePanel::spanIfOpenGroup);
    connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            &TreePanel::selectionChanged);
    connect(view_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) {
                const TensorInfo* tensor = model_->nodeAt(current).tensor;
                if (tensor == nullptr || tensor == chosen_) return;
                chosen_ = tensor;
                currentName_ = tensor->name;
                emit tensorChosen(tensor);
            });
}

void TreePanel::showReadings(ReadingsPtr readings) {
    readings_ = std::move(readings);
    if (readings_->document != document_) {
        document_ = readings_->document;
        chosen_ = nullptr;
        selector_.abandon();
        setTree({});
        emit selectionChanged();
        return rebuild();
    }
    if (builder_.isBusy()) return;
    // Thousands of selected rows would take too long to select again, so they keep their order.
    constexpr size_t kMostSelectedAgain = 500;
    if (model_->tree().query().dependsOnReadings() && selectedIds().size() <= kMostSelectedAgain)
        return rebuild();
    renewNotes();
}

void TreePanel::renewNotes() {
    annotator_.run([outline = model_->tree().outline(),
                    readings = readings_](Job&) { return TreeNotes(*outline, readings); },
                   [this](TreeNotes notes) {
                       model_->setNotes(std::move(notes));
                       view_->viewport()->update();
                       columns_->fitWidths();
                   });
}

void TreePanel::revealTensor(const std::string& name) {
    currentName_ = name;
    const TensorInfo* wanted = document_->find(name);
    if (wanted == nullptr) return;
    if (std::exchange(chosen_, wanted) != wanted) emit tensorChosen(wanted);
    const QModelIndex shown =
        model_->find([wanted](const TensorTree::Node& node) { return node.tensor == wanted; });
    if (shown.isValid()) return makeCurrent(shown);
    filter_->clear();
    if (grouping() == static_cast<int>(Grouping::Files)) setGrouping(static_cast<int>(Grouping::Groups));
    rebuild();
}

void TreePanel::makeCurrent(const QModelIndex& index) {
    view_->selectionModel()->setCurrentIndex(index,
                                             QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
    view_->scrollTo(index);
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

void TreePanel::visitSelection(const std::function<bool(int)>& visit) const {
    const std::function<bool(int)> visitAllFrom = [&](int id) {
        return visit(id) && std::ranges::all_of(model_->tree().node(id).children, std::cref(visitAllFrom));
    };
    for (const int id : selectedIds()) {
        if (!visitAllFrom(id)) return;
    }
}

size_t TreePanel::countSelected() const {
    const TensorTree& tree = model_->tree();
    std::set<const TensorInfo*> tensors;
    visitSelection([&](int id) {
        const TensorTree::Node& node = tree.node(id);
        if (node.tensor != nullptr) tensors.insert(node.tensor);
        if (node.isUnfilled) {
            for (const int number : tree.shareOf(id).firstTensors)
                tensors.insert(&document_->tensors()[number]);
        }
        return tensors.size() < FileShare::kMostNamed;
    });
    return std::min(tensors.size(), FileShare::kMostNamed);
}

void TreePanel::askForSelection(const std::function<void(const std::vector<const TensorInfo*>&)>& use) {
    const TensorTree& tree = model_->tree();
    std::vector<const TensorInfo*> tensors;
    std::vector<int> files;
    visitSelection([&](int id) {
        const TensorTree::Node& node = tree.node(id);
        if (node.tensor != nullptr) tensors.push_back(node.tensor);
        if (node.isUnfilled) files.push_back(tree.fileNumberOf(id));
        return true;
    });
    if (files.empty()) return use(withoutRepeats(tensors));

    const auto ask = [document = document_, tensors, files, among = tree.shown()](Job& job) {
        std::vector<const TensorInfo*> all = tensors;
        for (const int number : document->service().tensorsIn(document->id(), files, among, job))
            all.push_back(&document->tensors()[number]);
        return withoutRepeats(all);
    };
    selector_.run(ask, use);
}

/// A new request replaces the one before, so each asks for all the files that are still waiting.
void TreePanel::fillFile(int fileNode) {
    filesToFill_.insert(fileNode);
    std::map<int, int> fileOfNode;
    for (const int id : filesToFill_) fileOfNode[id] = model_->tree().fileNumberOf(id);
    const auto ask = [document = document_, fileOfNode, among = model_->tree().shown()](Job& job) {
        std::map<int, std::vector<Slice>> slices;
        for (const auto& [id, file] : fileOfNode)
            slices[id] = document->service().slicesIn(document->id(), file, among, job);
        return slices;
    };
    filler_.run(ask, [this](const std::map<int, std::vector<Slice>>& slicesOfNode) {
        filesToFill_.clear();
        for (const auto& [id, slices] : slicesOfNode) model_->fill(id, slices);
        columns_->fitWidths();
    });
}

void TreePanel::setTree(TensorTree tree) {
    annotator_.abandon();
    filler_.abandon();
    filesToFill_.clear();
    model_->setTree(std::move(tree));
}

void TreePanel::rebuild() {
    if (!document_) return;
    QHeaderView& header = *view_->header();
    header.setSortIndicatorShown(header.sortIndicatorSection() >= 0);
    const TreeQuery query{static_cast<Grouping>(grouping()), filter_->text(), header.sortIndicatorSection(),
                          header.sortIndicatorOrder() == Qt::DescendingOrder};
    builder_.run([readings = readings_, query](Job& job) { return TensorTree::build(readings, query, job); },
                 [this](TensorTree tree) { showTree(std::move(tree)); });
}

void TreePanel::showTree(TensorTree tree) {
    const bool hasOldNotes = tree.notes().readings() != readings_;
    if (hasOldNotes && tree.query().dependsOnReadings()) return rebuild();
    noMatch_->setText(tr("No tensor matches “%1”.").arg(tree.query().filter));
    noMatch_->setVisible(tree.shown().empty() && !tree.query().filter.isEmpty());
    // New readings may only move the rows, which keep their ids.
    const TensorTree& before = model_->tree();
    const bool hasSameRows = before.document() == tree.document() && before.query() == tree.query() &&
                             before.shown() == tree.shown() && before.size() == tree.size();
    const std::vector<int> selected =
        hasSameRows && fileToReveal_.empty() ? selectedIds() : std::vector<int>();
    setTree(std::move(tree));
    if (hasOldNotes) renewNotes();
    expandSensibly();
    const fs::path file = std::exchange(fileToReveal_, {});
    const TensorInfo* wanted = file.empty() ? document_->find(currentName_) : nullptr;
    QModelIndex current = model_->find([&](const TensorTree::Node& node) {
        return node.file != nullptr ? node.file->path == file : wanted != nullptr && node.tensor == wanted;
    });
    if (!current.isValid() && file.empty()) {
        current = model_->find([](const TensorTree::Node& node) {
            return node.tensor != nullptr && node.tensor->shape.size() == 2;
        });
        if (!current.isValid())
            current = model_->find([](const TensorTree::Node& node) { return node.tensor != nullptr; });
    }
    makeCurrent(current);
    QItemSelection selection;
    for (const int id : selected) selection.select(model_->indexOf(id), model_->indexOf(id));
    if (!selection.isEmpty())
        view_->selectionModel()->select(selection,
                                        QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
    columns_->fitWidths();
    emit selectionChanged();
}

std::vector<int> TreePanel::selectedIds() const {
    std::vector<int> ids;
    for (const QItemSelectionRange& range : view_->selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row)
            ids.push_back(TensorTreeModel::idOf(model_->index(row, 0, range.parent())));
    }
    return ids;
}

void TreePanel::expandSensibly() {
    constexpr int kEasilyShown = 3000;
    const TensorTree& tree = model_->tree();
    if (tree.query().grouping == Grouping::Files || tree.size() > kEasilyShown) return;
    if (!tree.query().filter.isEmpty()) return view_->expandAll();
    view_->expandToDepth(1);
}

void TreePanel::spanIfOpenGroup(const QModelIndex& index) {
    if (!index.parent().isValid() && model_->tree().query().grouping == Grouping::Groups)
        view_->setFirstColumnSpanned(index.row(), {}, view_->isExpanded(index));
}

}  // namespace lens::ui
