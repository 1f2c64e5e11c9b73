#pragma once

#include <QSplitter>
#include <QTabWidget>

#include "ui/bridge/document.h"

class QLabel;
class QPushButton;

namespace lens::ui {

class ComparePage;
class ConfigPage;
class FindingsPage;
class SharedPage;
class TensorPage;
class TreePanel;

/// An open checkpoint: the summary line, the tree, and the pages beside it.
class Workspace : public QWidget {
public:
    Workspace();

    void showDocument(DocumentPtr document);
    void compareWith(const fs::path& other);
    void compareSelected();
    void runCheck();

    TreePanel& tree() { return *tree_; }
    SharedPage& sharedPage() { return *shared_; }
    FindingsPage& findingsPage() { return *findings_; }
    QSplitter& splitter() { return *splitter_; }
    QTabWidget& pages() { return *pages_; }

private:
    void showHealth(const Findings& findings);

    DocumentPtr document_;
    QLabel* summary_;
    QPushButton* health_;
    TreePanel* tree_;
    TensorPage* tensor_;
    SharedPage* shared_;
    FindingsPage* findings_;
    ConfigPage* config_;
    ComparePage* compare_;
    QTabWidget* pages_ = new QTabWidget;
    QSplitter* splitter_ = new QSplitter;
};

}  // namespace lens::ui
