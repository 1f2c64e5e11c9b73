#pragma once

#include <set>

#include "ui/bridge/run_watch.h"
#include "ui/models/table_model.h"

namespace lens::ui {

/// A run's steps, each with a tick that stays while others come and go.
class StepsModel : public TableModel {
    Q_OBJECT

public:
    enum Column { kStep, kSaved, kLoss, kWeights, kOptimizer, kOnDisk, kHealth, kExport };

    explicit StepsModel(QObject* parent);

    /// Null empties it.
    void showHistory(HistoryPtr history);
    const HistoryPtr& history() const { return history_; }
    /// Their places in the run.
    std::vector<size_t> ticked() const;
    void tickOnly(const std::function<bool(size_t step)>& isWanted);

    Qt::ItemFlags flags(const QModelIndex& index) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    bool setData(const QModelIndex& index, const QVariant& value, int role) override;

signals:
    void ticksChanged();

private:
    Cell cellAt(int row, int column) const;
    Cell healthCell(size_t step) const;
    Cell exportCell(size_t step) const;

    HistoryPtr history_;
    std::set<uint64_t> ticked_;  // by their stamps, as a step that was written anew is another
};

}  // namespace lens::ui
