#pragma once

#include <QDialog>

#include "core/values/saved_steps.h"
#include "ui/models/table_model.h"

namespace lens::ui {

/// The runs below a folder, to open one.
class RunChooser : public QDialog {
    Q_OBJECT

public:
    RunChooser(const fs::path& folder, std::vector<RunSummary> runs, QWidget* parent);

signals:
    void runChosen(const std::filesystem::path& folder);

private:
    TableModel::Cell cellAt(int row, int column) const;

    fs::path folder_;
    std::vector<RunSummary> runs_;
    std::unique_ptr<TableModel> model_;
};

}  // namespace lens::ui
