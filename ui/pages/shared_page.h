#pragma once

#include <map>

#include "core/analysis/shared_weights.h"
#include "ui/models/table_model.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// Ties, copies and twins, each with its evidence, verdict and pictures. Reads nothing until it is shown.
class SharedPage : public QWidget {
    Q_OBJECT
public:
    SharedPage();

    void showCheckpoint(CheckpointPtr checkpoint);
    void compare(const Tensor& first, const Tensor& second);
    /// For each alias, what became of its tie in the latest export.
    void showExportedTies(std::map<std::string, std::string> fates);

signals:
    void driftsFound(const lens::Findings& findings);

protected:
    void showEvent(QShowEvent* event) override;

private:
    struct Row {
        SharedPair pair;
        std::optional<Verdict> verdict;
    };

    TableModel::Cell cellAt(int row, int column) const;
    void survey();
    void showCurrent();
    void showVerdict();

    CheckpointPtr checkpoint_;
    std::vector<Row> rows_;
    std::map<std::string, std::string> fates_;
    bool hasStarted_ = false;
    std::unique_ptr<TableModel> model_;
    QTreeView* table_;
    Notice* verdict_ = new Notice;
    PairView* pictures_ = new PairView;
    JobRunner surveyor_;
    JobRunner judge_;
};

}  // namespace lens::ui
