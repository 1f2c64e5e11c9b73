#pragma once

#include <QComboBox>
#include <QTreeView>
#include <set>

#include "ui/bridge/job_runner.h"
#include "ui/models/tensor_tree_model.h"
#include "ui/models/tree_columns.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/search_field.h"

namespace lens::ui {

/// The tree of tensors with its filter and grouping.
class TreePanel : public QWidget {
    Q_OBJECT

public:
    TreePanel();

    /// With those of another checkpoint, it stays on the same name if that has it.
    void showReadings(ReadingsPtr readings);
    TreeColumns& columns() { return *columns_; }

    void revealTensor(const std::string& name);
    void revealFile(const fs::path& path);
    void focusFilter();
    void focusTree() { view_->setFocus(); }
    void setContextActions(const QList<QAction*>& actions);

    int grouping() const { return grouping_->currentIndex(); }
    void setGrouping(int index);

    /// How many tensors are selected or under a selected branch, but no more than `FileShare::kMostNamed`.
    size_t countSelected() const;
    /// Calls `use` with all of them: at once, or once the service has said what the selected files hold.
    void askForSelection(const std::function<void(const std::vector<const TensorInfo*>&)>& use);

signals:
    void tensorChosen(const lens::TensorInfo* tensor);
    /// By a double click or Enter.
    void tensorActivated();
    void selectionChanged();
    void filterChanged(const QString& filter);

private:
    void rebuild();
    /// Brings the marks and measures up to date, and leaves the rows as they are.
    void renewNotes();
    void makeCurrent(const QModelIndex& index);
    void setTree(TensorTree tree);
    void showTree(TensorTree tree);
    void fillFile(int fileNode);
    void expandSensibly();
    /// Calls `visit` with the selected nodes and those below them, until it returns false.
    void visitSelection(const std::function<bool(int id)>& visit) const;
    void spanIfOpenGroup(const QModelIndex& index);
    std::vector<int> selectedIds() const;

    DocumentPtr document_;
    ReadingsPtr readings_;
    QLabel* noMatch_ = plainLabel(LabelStyle::Muted);
    std::unique_ptr<TreeColumns> columns_;
    std::string currentName_;
    fs::path fileToReveal_;
    const TensorInfo* chosen_ = nullptr;
    SearchField* filter_ = new SearchField;
    QComboBox* grouping_ = new QComboBox;
    QTreeView* view_ = new QTreeView;
    TensorTreeModel* model_ = new TensorTreeModel(this);
    std::set<int> filesToFill_;
    JobRunner builder_;
    JobRunner annotator_;
    JobRunner filler_;
    JobRunner selector_;
};

}  // namespace lens::ui
