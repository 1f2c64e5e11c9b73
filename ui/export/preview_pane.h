#pragma once

#include <QLabel>
#include <QTabWidget>

#include "core/values/export_report.h"
#include "ui/models/table_model.h"

namespace lens::ui {

/// A preview, with its names in the order in which they are shown: the written names of a tensor that was
/// renamed or split stand together, under the name that it was trained with.
struct ArrangedPreview {
    struct Row {
        size_t name = 0;         // among the preview's
        size_t piecesBelow = 0;  // not zero if this is the row of the trained name
    };

    /// For a worker, as there may be many names.
    static ArrangedPreview of(ExportPreview preview);

    ExportPreview preview;
    std::vector<Row> rows;
    int64_t renamed = 0;
};

/// The files and the names that an export would write.
class PreviewPane : public QWidget {
    Q_OBJECT

public:
    PreviewPane();

    /// An empty one clears the pane.
    void showPreview(ArrangedPreview arranged);
    const ExportPreview& preview() const { return arranged_.preview; }

private:
    TableModel::Cell fileCellAt(int row, int column) const;
    TableModel::Cell nameCellAt(int row, int column) const;

    ArrangedPreview arranged_;
    std::unique_ptr<TableModel> files_;
    std::unique_ptr<TableModel> names_;
    QTabWidget* tabs_ = new QTabWidget;
    QLabel* total_;
};

}  // namespace lens::ui
