#pragma once

#include <QComboBox>

#include "ui/bridge/job_runner.h"
#include "ui/bridge/readings.h"
#include "ui/shards/shard_chart.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// How the weights are spread over the ranks. Asks nothing until it is shown.
class ShardsPage : public QWidget {
    Q_OBJECT

public:
    ShardsPage();

    void showReadings(ReadingsPtr readings);
    /// Null for none.
    void select(const TensorInfo* tensor);

signals:
    void tensorChosen(const std::string& name);
    void tensorActivated();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();
    void showPicture(ShardPicture picture);
    void showKey();
    void showUnderChart(const QString& hover);

    ReadingsPtr readings_;
    bool isStale_ = false;
    QComboBox* coloring_ = new QComboBox;
    QLabel* summary_ = plainLabel();
    QLabel* key_ = new QLabel;
    ShardChart* chart_ = new ShardChart;
    ElidedLabel* underChart_ = new ElidedLabel(LabelStyle::Muted);
    JobRunner mapper_;
};

}  // namespace lens::ui
