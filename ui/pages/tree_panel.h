#pragma once

#include <QComboBox>
#include <QLineEdit>
#include <QTreeView>

#include "ui/bridge/job_runner.h"
#include "ui/models/tensor_tree_model.h"

namespace lens::ui {

/// The tree of tensors with its filter and grouping.
class TreePanel : public QWidget {
    Q_OBJECT

public:
    TreePanel();

    /// Stays on the same name if the new checkpoint has it.
    void showCheckpoint(CheckpointPtr checkpoint);

    void revealTensor(const std::string& name);
    void revealFile(const fs::path& path);
    void focusFilter();
    void setContextActions(const QList<QAction*>& actions);

    int grouping() const { return grouping_->currentIndex(); }
    void setGrouping(int index);

    /// Selected tensors, and those under selected branches.
    std::vector<const Tensor*> selectedTensors() const;

signals:
    void tensorChosen(const lens::Tensor* tensor);
    /// By a double click or Enter.
    void tensorActivated();
    void selectionChanged();

private:
    void rebuild();
    void showTree(TensorTree tree);
    void expandSensibly();
    void fitColumns();

    CheckpointPtr checkpoint_;
    std::string currentName_;
    fs::path fileToReveal_;
    const Tensor* chosen_ = nullptr;
    QLineEdit* filter_ = new QLineEdit;
    QComboBox* grouping_ = new QComboBox;
    QTreeView* view_ = new QTreeView;
    TensorTreeModel* model_ = new TensorTreeModel(this);
    JobRunner builder_;
};

}  // namespace lens::ui
