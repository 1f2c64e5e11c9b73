#pragma once

#include <map>

#include "ui/compare/pair_view.h"
#include "ui/models/table_model.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// Ties, copies and twins, each with its evidence, verdict and pictures. Reads nothing until it is shown.
class SharedPage : public QWidget {
    Q_OBJECT
public:
    SharedPage();

    void showDocument(DocumentPtr document);
    void compare(const TensorInfo& first, const TensorInfo& second);
    /// Adds to each tie what the written files make of it.
    void showExport(ExportReport report);

signals:
    void driftsFound(const lens::Findings& findings);

protected:
    void showEvent(QShowEvent* event) override;

private:
    TableModel::Cell cellAt(int row, int column) const;
    /// Null unless it is a tie, and an export was examined.
    const TieFate* fateOf(const SharedPair& pair) const;
    void survey();
    void showSurvey(PairSurvey survey);
    void examineExport();
    void showCurrent();
    void showVerdict();

    DocumentPtr document_;
    std::vector<SharedPair> rows_;
    std::optional<ExportReport> unexamined_;
    std::map<std::string, TieFate> fates_;  // by alias
    bool hasStarted_ = false;
    std::unique_ptr<TableModel> model_;
    QTreeView* table_;
    Notice* verdict_ = new Notice;
    PairView* pictures_ = new PairView;
    JobRunner surveyor_;
    JobRunner judge_;
    JobRunner examiner_;
};

}  // namespace lens::ui
