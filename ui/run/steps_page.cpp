#include "ui/run/steps_page.h"

#include <QApplication>
#include <QClipboard>
#include <QFontDatabase>
#include <QHeaderView>
#include <QMenu>
#include <QVBoxLayout>
#include <limits>

#include "core/base/text.h"
#include "core/values/deletion.h"
#include "core/values/step_choice.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {

StepsPage::StepsPage(RunWatch& watch) : watch_(watch), table_(tableView(*model_, 0)) {
    identify(table_, "stepTable", tr("The run's steps"));
    identify(command_, "deleteCommand", tr("The command that deletes the ticked steps"));
    totals_->setObjectName("runTotals");
    export_->setObjectName("exportSteps");
    details_->setObjectName("stepDetails");
    cost_->setObjectName("deletionCost");
    layOutSteps();

    connect(&watch, &RunWatch::changed, this, &StepsPage::showHistory);
    connect(model_, &StepsModel::ticksChanged, this, &StepsPage::showHistory);
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            &StepsPage::showCurrentStep);
    connect(export_, &QPushButton::clicked, this, [this] { emit exportWanted(tickedSteps()); });
    showHistory();
}

void StepsPage::layOutSteps() {
    table_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    table_->header()->setStretchLastSection(true);
    for (const int column : {StepsModel::kHealth, StepsModel::kExport})
        table_->header()->setSectionResizeMode(column, QHeaderView::Interactive);
    table_->setColumnWidth(StepsModel::kHealth, 24 * fontMetrics().averageCharWidth());
    details_->limitToLines(4);
    cost_->limitToLines(5);
    command_->setReadOnly(true);
    command_->setMaxLength(std::numeric_limits<int>::max());  // a path that was cut short might be the run's
    command_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));

    auto* tick = new QPushButton(tr("T&ick"));
    tick->setObjectName("tick");
    tick->setMenu(menuOfTicks());
    auto* find = new QPushButton(tr("Find exports…"));
    find->setToolTip(
        tr("Exports are looked for in the run, beside it, and where this window has exported to."));
    connect(find, &QPushButton::clicked, this, &StepsPage::folderWanted);
    auto* controls = new QHBoxLayout;
    controls->addWidget(tick);
    controls->addWidget(export_);
    controls->addStretch();
    controls->addWidget(find);

    auto* copy = new QPushButton(tr("Copy the command"));
    copy->setObjectName("copyDeletion");
    copy->setToolTip(tr("Shardlens itself never deletes a checkpoint."));
    connect(copy, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(command_->text()); });
    auto* deletion = new QHBoxLayout(deletion_);
    deletion->setContentsMargins(0, 0, 0, 0);
    deletion->addWidget(command_, 1);
    deletion->addWidget(copy);

    auto* layout = new QVBoxLayout(this);
    layout->addLayout(controls);
    layout->addWidget(table_, 1);
    layout->addWidget(totals_);
    layout->addWidget(details_);
    layout->addWidget(cost_);
    layout->addWidget(deletion_);
}

QMenu* StepsPage::menuOfTicks() {
    auto* menu = new QMenu(this);
    const auto add = [&](const QString& title, const std::function<bool(size_t)>& isWanted) {
        menu->addAction(title, this, [this, isWanted] { model_->tickOnly(isWanted); });
    };
    add(tr("&All"), [](size_t /*step*/) { return true; });
    add(tr("All but the &newest"), [this](size_t step) {
        const std::vector<RunStep>& steps = model_->history()->run.steps;
        return step + (steps.back().isInProgress ? 2 : 1) < steps.size();
    });
    add(tr("The &selected rows"),
        [this](size_t step) { return table_->selectionModel()->isRowSelected(static_cast<int>(step)); });
    add(tr("N&one"), [](size_t /*step*/) { return false; });
    return menu;
}

void StepsPage::showStep(size_t step) {
    table_->setCurrentIndex(model_->index(static_cast<int>(step), 0));
    table_->scrollTo(table_->currentIndex(), QAbstractItemView::PositionAtCenter);
}

void StepsPage::allowExport(bool isAllowed) {
    isExportAllowed_ = isAllowed;
    export_->setEnabled(isAllowed && !model_->ticked().empty());
}

void StepsPage::showHistory() {
    const HistoryPtr& history = watch_.history();
    model_->showHistory(history);
    const QString totals = history ? toQt(separatedBy(history->totals(), "  ·  ")) : tr("Listing the steps…");
    totals_->setText(watch_.fault().isEmpty() ? totals : watch_.fault());
    const auto ticked = std::ssize(model_->ticked());
    export_->setText(ticked > 0 ? tr("Export %1…").arg(toQt(plural(ticked, "step")))
                                : tr("Export the ticked steps…"));
    allowExport(isExportAllowed_);
    showCurrentStep();
    showCostOfTicked();
}

void StepsPage::showCurrentStep() {
    if (!table_->currentIndex().isValid() || !model_->ticked().empty()) return details_->hide();
    const History& history = *model_->history();
    const auto place = static_cast<size_t>(table_->currentIndex().row());
    const RunStep& step = history.run.steps[place];
    QStringList lines;
    for (const KnownExport& known : history.exportsOf(place))
        lines << tr("Exported to %1: %2.").arg(fromPath(known.folder), toQt(describeExport(known)));
    for (const Finding& finding : history.findingsAt(place)) lines << messageWithControls(finding);

    const std::string layout = history.steps[place] ? history.steps[place]->layout : "";
    const std::optional<Severity> trouble = history.troubleOf(place);
    const Notice::Tone tone = Notice::toneOf(trouble.value_or(Severity::Note));
    const QString headline = toQt(layout.empty() ? step.name : step.name + " · " + layout);
    // Its button must not be made anew under the pointer, each time that the steps are listed.
    if (!details_->isHidden() && details_->text() == headline + '\n' + lines.join('\n')) return;
    details_->present(tone, headline, lines.join('\n'));
    details_->addButton(tr("Open this step"), [this, save = step.save] { emit stepWanted(save); });
}

void StepsPage::showCostOfTicked() {
    const std::vector<size_t> ticked = model_->ticked();
    const bool isOffered = !ticked.empty() && model_->history()->run.location.only.empty();
    deletion_->setVisible(isOffered);
    if (!isOffered) return cost_->hide();
    const DeletionCost cost = DeletionCost::of(*model_->history(), ticked);
    Notice::Tone tone = cost.losses().empty() ? Notice::Tone::Note : Notice::Tone::Warning;
    if (cost.losesWeights()) tone = Notice::Tone::Error;
    const std::string losses = separatedBy(cost.losses(), "\n");
    cost_->present(
        tone,
        tr("Deleting %1 would free %2")
            .arg(toQt(plural(std::ssize(ticked), "step")), toQt(formatBytes(cost.freedBytes))),
        losses.empty() ? tr("By its receipt, a proven export of each would remain.") : toQt(losses));
    if (const QString command = fromPath(cost.command); command != command_->text()) {
        command_->setText(command);
        command_->setCursorPosition(0);
    }
}

TickedSteps StepsPage::tickedSteps() const {
    const History& history = *model_->history();
    TickedSteps ticked{.run = history.run.location};
    for (const size_t step : model_->ticked()) {
        ticked.steps.push_back(history.run.steps[step]);
        for (const Finding& finding : history.findingsAt(step)) {
            const auto isAlike = [&finding](const Finding& known) {
                return known.code == finding.code && known.tensors == finding.tensors;
            };
            const bool isOfWeights = finding.severity != Severity::Note && finding.code != Code::LogGap;
            if (isOfWeights && std::ranges::none_of(ticked.discoveries, isAlike))
                ticked.discoveries.push_back(finding);
        }
    }
    ticked.argument = StepChoice::textFor(history.run, ticked.steps);
    return ticked;
}

}  // namespace lens::ui
