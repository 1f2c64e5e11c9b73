#include "ui/widgets/progress_strip.h"

#include <QHBoxLayout>

#include "ui/bridge/strings.h"

namespace lens::ui {

ProgressStrip::ProgressStrip(JobRunner& runner, const QString& toStop) : cancel_(new QPushButton(toStop)) {
    activity_->setTextFormat(Qt::PlainText);
    bar_->setAccessibleName(tr("Progress"));
    bar_->setTextVisible(false);
    bar_->setMaximumHeight(12);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(2, 0, 0, 0);
    layout->setSpacing(12);
    layout->addWidget(activity_);
    layout->addWidget(bar_, 1);
    layout->addWidget(figures_, 1);
    layout->addWidget(cancel_);
    hide();

    connect(&runner, &JobRunner::progressed, this, &ProgressStrip::showProgress);
    connect(&runner, &JobRunner::failed, this, &QWidget::hide);
    connect(&runner, &JobRunner::cancelled, this, &QWidget::hide);
    connect(cancel_, &QPushButton::clicked, this, [this, &runner] {
        cancel_->setEnabled(false);
        runner.cancel();
    });
}

void ProgressStrip::begin(const QString& activity) {
    showProgress({.activity = activity.toStdString()});
    cancel_->setEnabled(true);
    show();
}

void ProgressStrip::finish() {
    bar_->setValue(bar_->maximum());
    hide();
}

void ProgressStrip::showProgress(const Progress& progress) {
    constexpr int kSteps = 1000;              // a byte count would overflow the bar's int
    constexpr size_t kLongestInOneLine = 70;  // what ssh says may be longer than the window is wide
    activity_->setWordWrap(progress.activity.size() > kLongestInOneLine);
    activity_->setText(toQt(progress.activity));
    bar_->setRange(0, progress.isMeasurable() ? kSteps : 0);
    bar_->setValue(static_cast<int>(progress.fraction() * kSteps));
    figures_->setText(toQt(progress.describe()));
}

}  // namespace lens::ui
