#pragma once

#include <QLabel>
#include <QLineEdit>
#include <QTreeWidget>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"

namespace lens::ui {

/// The model's config, DeepSpeed's, and what the trainer saved beside the weights, as one tree to search.
class ConfigPage : public QWidget {
public:
    ConfigPage();

    void showDocument(DocumentPtr document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void rebuild();

    DocumentPtr document_;
    bool isStale_ = false;
    QLineEdit* search_ = new QLineEdit;
    QTreeWidget* tree_ = new QTreeWidget;
    JobRunner builder_;
};

}  // namespace lens::ui
