#pragma once

#include <QLabel>
#include <QTreeWidget>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"
#include "ui/widgets/search_field.h"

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
    SearchField* search_ = new SearchField;
    QTreeWidget* tree_ = new QTreeWidget;
    JobRunner builder_;
};

}  // namespace lens::ui
