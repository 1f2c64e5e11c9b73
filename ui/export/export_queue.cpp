#include "ui/export/export_queue.h"

#include <QHeaderView>
#include <QProgressBar>

#include "core/base/text.h"
#include "core/service/open_checkpoint.h"
#include "core/values/step_choice.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/report.h"
#include "ui/bridge/strings.h"
#include "ui/export/replace_question.h"
#include "ui/export/show_folder.h"
#include "ui/widgets/identity.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

enum QueueColumn { kQueuedStep, kQueueBar, kQueueStatus, kQueueButton, kQueueColumns };

constexpr int kStepsOfBar = 1000;

}  // namespace

ExportQueue::ExportQueue(ServicePtr service) : service_(std::move(service)) {
    identify(list_, "queue", tr("The exports of several steps"));
    summary_->setObjectName("queueSummary");
    summary_->limitToLines(2);
    list_->setColumnCount(kQueueColumns);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->setUniformRowHeights(true);
    list_->setSelectionMode(QAbstractItemView::NoSelection);
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(kQueueStatus, QHeaderView::Stretch);
    list_->setColumnWidth(kQueueBar, 160);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(2);
    layout->addWidget(summary_);
    layout->addWidget(list_);
    hide();

    connect(&exporter_, &JobRunner::progressed, this, [this](const Progress& progress) {
        QTreeWidgetItem* item = list_->topLevelItem(static_cast<int>(current_));
        static_cast<QProgressBar*>(list_->itemWidget(item, kQueueBar))
            ->setValue(static_cast<int>(progress.fraction() * kStepsOfBar));
        item->setText(kQueueStatus, toQt(progress.activity + "  " + progress.describe()));
    });
    connect(&exporter_, &JobRunner::failed, this, [this](const Finding& fault) {
        if (fault.code == Code::WouldReplace) return endCurrent(Status::InTheWay, toQt(fault.message));
        if (isOfConnection(fault.code)) return endForLoss(fault);
        endCurrent(Status::Failed, tr("Failed: %1").arg(messageWithControls(fault)));
    });
    connect(&exporter_, &JobRunner::cancelled, this,
            [this] { endCurrent(Status::Cancelled, tr("Cancelled")); });
}

void ExportQueue::start(const std::vector<RunStep>& steps, const ExportOptions& options,
                        Findings discoveries) {
    discoveries_ = std::move(discoveries);
    destination_ = options.destination;
    list_->clear();
    entries_.clear();
    for (const RunStep& step : steps) {
        const size_t entry = entries_.size();
        auto* button = new QPushButton;
        button->setObjectName(QString("queueButton%1").arg(entry));
        connect(button, &QPushButton::clicked, this, [this, entry] { pressButtonOf(entry); });
        entries_.push_back({.step = step, .options = optionsForStep(options, step), .button = button});
        list_->setItemWidget(new QTreeWidgetItem(list_, {toQt(step.name) + "  "}), kQueueButton, button);
        setStatus(entry, Status::Waiting, tr("Waiting"));
    }
    constexpr int kMostRowsShown = 4;
    list_->resizeColumnToContents(kQueuedStep);
    list_->setFixedHeight(std::min(list_->topLevelItemCount(), kMostRowsShown) * list_->sizeHintForRow(0) +
                          2 * list_->frameWidth());
    show();
    runNext();
    emit started();
}

void ExportQueue::runNext() {
    const auto next = std::ranges::find(entries_, Status::Waiting, &Entry::status);
    if (next == entries_.end()) {
        showSummary();
        return emit ended();
    }
    current_ = next - entries_.begin();
    setStatus(current_, Status::Running, tr("Preparing"));
    QTreeWidgetItem* item = list_->topLevelItem(static_cast<int>(current_));
    auto* bar = new QProgressBar;
    bar->setAccessibleName(tr("Progress"));
    bar->setRange(0, kStepsOfBar);
    bar->setTextVisible(false);
    list_->setItemWidget(item, kQueueBar, bar);
    if (!list_->underMouse()) list_->scrollToItem(item, QAbstractItemView::PositionAtCenter);

    const auto work = [service = service_, save = next->step.save, options = next->options](Job& job) {
        const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, save.path, save.options, job);
        Findings before;
        ExportReport report = service->runExport(checkpoint->id(), options, job,
                                                 [&before](const Findings& found) { before = found; });
        return std::pair(std::move(report), std::move(before));
    };
    exporter_.run(
        work, [this](const std::pair<ExportReport, Findings>& done) { takeReport(done.first, done.second); });
    showSummary();
}

void ExportQueue::takeReport(const ExportReport& report, const Findings& before) {
    if (report.result.outcome == ExportResult::Outcome::AlreadyPublished)
        return endCurrent(Status::Skipped, tr("Skipped: its export is there already, and whole"));
    Findings warnings = before;
    append(warnings, report.result.findings);
    std::erase_if(warnings, [](const Finding& finding) { return finding.severity == Severity::Note; });
    entries_[current_].hasWarnings = !warnings.empty() || anyFailed(report.result.proofs);

    QStringList lines{tr("Exported %1 as %2%3.")
                          .arg(toQt(formatBytes(report.contents.totalBytes())),
                               toQt(nameOf(report.contents.precision)),
                               areVerified(report.result.proofs) ? tr(", verified") : QString())};
    for (const Finding& warning : warnings) lines << messageWithControls(warning);
    lines << toQt(describeProofs(report.result.proofs));
    endCurrent(Status::Exported, lines.join('\n'));
}

/// The others stop waiting, or each would bring up ssh's prompts.
void ExportQueue::endForLoss(const Finding& loss) {
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
        if (entries_[entry].status == Status::Waiting)
            setStatus(entry, Status::CutOff, tr("Not begun, for want of a connection"));
    }
    endCurrent(loss.code == Code::ExportGoesOn ? Status::OutOfSight : Status::CutOff,
               messageWithControls(loss, {Remedy::Reconnect}));
}

void ExportQueue::goOnAfterLoss() {
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
        if (entries_[entry].status >= Status::OutOfSight) enqueueAgain(entry);
    }
}

void ExportQueue::endCurrent(Status status, const QString& text) {
    list_->removeItemWidget(list_->topLevelItem(static_cast<int>(current_)), kQueueBar);
    entries_[current_].options.overwrite = false;  // a consent holds for one try
    setStatus(current_, status, text);
    runNext();
}

void ExportQueue::setStatus(size_t entry, Status status, const QString& text) {
    Entry& changed = entries_[entry];
    changed.status = status;
    const Colors colors = Colors::current();
    const QColor ofDone = changed.hasWarnings ? colors.warning : colors.good;
    const QString show = isRemote(destination_) ? tr("Copy its path") : tr("Show");
    const std::array<std::pair<QString, QColor>, 9> looks{{{tr("Cancel"), {}},
                                                           {tr("Cancel"), {}},
                                                           {show, ofDone},
                                                           {show, colors.good},
                                                           {tr("Try again"), {}},
                                                           {tr("Try again"), colors.error},
                                                           {tr("Replace…"), colors.warning},
                                                           {tr("Find it again"), colors.warning},
                                                           {tr("Try again"), colors.warning}}};
    const auto& [action, color] = looks[static_cast<size_t>(status)];
    changed.button->setText(action);
    changed.button->setAccessibleDescription(toQt(changed.step.name));
    QTreeWidgetItem& item = *list_->topLevelItem(static_cast<int>(entry));
    item.setText(kQueueStatus, QString(text).replace('\n', ' '));
    item.setToolTip(kQueueStatus, asTooltip(QString(text).replace(". ", ".\n")));
    item.setData(kQueueStatus, Qt::ForegroundRole, color.isValid() ? color : QVariant());
}

void ExportQueue::pressButtonOf(size_t entry) {
    switch (entries_[entry].status) {
        case Status::Waiting: setStatus(entry, Status::Cancelled, tr("Cancelled")); return showSummary();
        case Status::Running: return exporter_.cancel();
        case Status::Cancelled:
        case Status::OutOfSight:
        case Status::CutOff:
        case Status::Failed: return enqueueAgain(entry);
        case Status::InTheWay: return askToReplace(entry);
        case Status::Exported:
        case Status::Skipped: showOrCopyFolder(entries_[entry].options.destination.parent_path());
    }
}

void ExportQueue::askToReplace(size_t entry) {
    const QString text =
        tr("%1 holds files that are not this export of %2: another step's or run's, made with other options, "
           "or damaged.\n\n"
           "They are removed only once the new export is complete.")
            .arg(fromPath(entries_[entry].options.destination), toQt(entries_[entry].step.name));
    askToReplaceExport(this, text, [this, entry] {
        entries_[entry].options.overwrite = true;
        enqueueAgain(entry);
    });
}

void ExportQueue::enqueueAgain(size_t entry) {
    setStatus(entry, Status::Waiting, tr("Waiting"));
    if (isExporting()) return showSummary();
    runNext();
    emit started();
}

void ExportQueue::cancelAll() {
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
        if (entries_[entry].status == Status::Waiting) setStatus(entry, Status::Cancelled, tr("Cancelled"));
    }
    exporter_.cancel();
}

int64_t ExportQueue::countWith(Status status) const {
    return std::ranges::count(entries_, status, &Entry::status);
}

QString ExportQueue::costOfStopping() const {
    return tr("%1 to %2 would not be exported. The finished ones stay, and are skipped next time.")
        .arg(toQt(plural(countWith(Status::Waiting) + 1, "step")), fromPath(destination_));
}

void ExportQueue::showSummary() {
    QStringList counts;
    const auto add = [&counts](int64_t count, const QString& what) {
        if (count > 0) counts << what.arg(count);
    };
    const int64_t warned = std::ranges::count(entries_, true, &Entry::hasWarnings);
    add(countWith(Status::Exported), tr("%1 exported"));
    add(warned, tr("%1 with warnings"));
    add(countWith(Status::Skipped), tr("%1 there already"));
    add(countWith(Status::Failed), tr("%1 failed"));
    add(countWith(Status::InTheWay), tr("%1 not replaced"));
    add(countWith(Status::OutOfSight), tr("%1 out of sight on the host"));
    add(countWith(Status::CutOff), tr("%1 not exported, for want of a connection"));
    add(countWith(Status::Cancelled), tr("%1 cancelled"));
    add(countWith(Status::Waiting) + countWith(Status::Running), tr("%1 to go"));

    Notice::Tone tone = Notice::Tone::Good;
    if (isExporting() || countWith(Status::Cancelled) > 0) tone = Notice::Tone::Note;
    const bool mentions = !isExporting() && !discoveries_.empty();
    const int64_t cutOff = countWith(Status::OutOfSight) + countWith(Status::CutOff);
    if (mentions || warned + cutOff + countWith(Status::InTheWay) > 0) tone = Notice::Tone::Warning;
    if (countWith(Status::Failed) > 0) tone = Notice::Tone::Error;
    summary_->present(
        tone,
        tr("%1 to %2: %3")
            .arg(toQt(plural(std::ssize(entries_), "step")), fromPath(destination_), counts.join(", ")),
        mentions ? mentionOf(discoveries_) : QString());
    if (isExporting()) {
        summary_->addButton(tr("Cancel all"), [this] { cancelAll(); });
    } else {
        if (cutOff > 0) summary_->addButton(tr("Go on"), [this] { goOnAfterLoss(); });
        summary_->addButton(tr("Dismiss"), [this] { hide(); });
    }
}

}  // namespace lens::ui
