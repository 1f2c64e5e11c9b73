#pragma once

#include <QLabel>
#include <QWidget>

#include "core/values/statistics.h"

namespace lens::ui {

class StatisticsPanel : public QWidget {
public:
    StatisticsPanel();

    /// Blanks the figures.
    void showStatus(const QString& status);
    void showStatistics(const Statistics& statistics, bool isSampled);

private:
    QLabel* status_;
    std::vector<QLabel*> values_;
};

}  // namespace lens::ui
