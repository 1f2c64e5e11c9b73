#pragma once

#include <QProgressBar>
#include <QPushButton>
#include <QWidget>

#include "ui/bridge/job_runner.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// A job's activity, bar, speed and time left, with Cancel.
class ProgressStrip : public QWidget {
public:
    explicit ProgressStrip(JobRunner& runner, const QString& toStop = tr("Cancel"));

    /// Shows the strip; the caller hides it when its result arrives.
    void begin(const QString& activity);
    /// Fills the bar, and hides the strip.
    void finish();

private:
    void showProgress(const Progress& progress);

    QLabel* activity_ = new QLabel;
    QProgressBar* bar_ = new QProgressBar;
    ElidedLabel* figures_ = new ElidedLabel(LabelStyle::Muted);
    QPushButton* cancel_;
};

}  // namespace lens::ui
