#include "ui/pages/shared_page.h"

#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

Notice::Tone toneOfVerdict(const SharedPair& pair, const Verdict& verdict) {
    if (verdict.kind == Verdict::Kind::Incomparable || pair.hasConflict) return Notice::Tone::Warning;
    if (pair.kind == SharedPair::Kind::Chosen || pair.kind == SharedPair::Kind::Twins)
        return Notice::Tone::Note;
    return verdict.kind == Verdict::Kind::Different ? Notice::Tone::Error : Notice::Tone::Good;
}

}  // namespace

SharedPage::SharedPage()
    : model_(new TableModel(
          {tr("Tensor"), tr("Same as"), tr("Why"), tr("Verdict")},
          [this](int row, int column) { return cellAt(row, column); }, this)),
      table_(tableView(*model_, 2)) {
    table_->setObjectName("pairs");
    table_->setMaximumHeight(fontMetrics().height() * 9);
    verdict_->setObjectName("verdict");
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(table_);
    layout->addWidget(verdict_);
    layout->addWidget(pictures_, 1);
    layout->addWidget(
        plainLabel(LabelStyle::Muted, tr("To compare any two tensors, Ctrl-click both in the tree and choose "
                                         "Tensor ▸ Compare the two selected.")));

    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            &SharedPage::showCurrent);
    for (JobRunner* runner : {&surveyor_, &judge_}) {
        connect(runner, &JobRunner::failed, this, [this](const QString& fault) {
            verdict_->present(Notice::Tone::Error, tr("Cannot be compared"), fault);
        });
    }
}

void SharedPage::showCheckpoint(CheckpointPtr checkpoint) {
    surveyor_.abandon();
    checkpoint_ = std::move(checkpoint);
    fates_.clear();
    hasStarted_ = false;
    model_->reset([this] {
        rows_.clear();
        for (SharedPair& pair : declaredPairs(*checkpoint_)) rows_.push_back({std::move(pair)});
        return rows_.size();
    });
    showCurrent();
    if (isVisible()) survey();
}

void SharedPage::compare(const Tensor& first, const Tensor& second) {
    rows_.push_back({{SharedPair::Kind::Chosen, first.name, second.name, first.states[State::Weights],
                      second.states[State::Weights]}});
    model_->grow(rows_.size());
    table_->setCurrentIndex(model_->index(model_->rowCount() - 1, 0));
}

void SharedPage::showExportedTies(std::map<std::string, std::string> fates) {
    fates_ = std::move(fates);
    showVerdict();
}

void SharedPage::showEvent(QShowEvent* /*event*/) {
    if (checkpoint_ && !hasStarted_) survey();
}

TableModel::Cell SharedPage::cellAt(int row, int column) const {
    const auto& [pair, verdict] = rows_[row];
    if (column < 2) return {toQt(column == 0 ? pair.firstName : pair.secondName)};
    const QStringList reasons{tr("declared tie"), tr("another rank's copy"), tr("equal, but not tied"),
                              tr("your choice")};
    if (column == 2)
        return {reasons[static_cast<int>(pair.kind)] + (pair.hasConflict ? tr(", in conflict") : QString())};
    if (!verdict) return {tr("comparing…")};
    return {toQt(verdict->word), {}, Notice::colorOf(toneOfVerdict(pair, *verdict))};
}

void SharedPage::survey() {
    hasStarted_ = true;
    surveyor_.run(
        [checkpoint = checkpoint_](Job& job) {
            std::vector<Row> rows;
            for (const auto& pairs : {declaredPairs(*checkpoint), findTwins(*checkpoint, job)}) {
                for (const SharedPair& pair : pairs) rows.push_back({pair, judge(pair, job)});
            }
            return rows;
        },
        [this](std::vector<Row> surveyed) {
            Findings drifts;
            for (size_t i = 0; i < surveyed.size(); ++i) {
                if (surveyed[i].verdict->kind == Verdict::Kind::Different)
                    drifts.push_back(findingOfDrift(surveyed[i].pair, *surveyed[i].verdict));
                if (surveyed[i].pair.kind == SharedPair::Kind::Twins) {
                    rows_.push_back(std::move(surveyed[i]));
                } else {
                    rows_[i].verdict = surveyed[i].verdict;
                }
            }
            if (!drifts.empty()) emit driftsFound(drifts);
            model_->grow(rows_.size());
            if (!table_->currentIndex().isValid()) table_->setCurrentIndex(model_->index(0, 0));
            showVerdict();
        });
    if (!table_->currentIndex().isValid()) table_->setCurrentIndex(model_->index(0, 0));
    showVerdict();
}

void SharedPage::showCurrent() {
    judge_.abandon();
    const int row = table_->currentIndex().row();
    const SharedPair pair = row >= 0 ? rows_[row].pair : SharedPair{};
    pictures_->showPair({toQt(pair.firstName), pair.first, checkpoint_},
                        {toQt(pair.secondName), pair.second, checkpoint_});
    if (row >= 0 && !rows_[row].verdict) {
        judge_.run([pair](Job& job) { return judge(pair, job); },
                   [this, row](Verdict verdict) {
                       rows_[row].verdict = std::move(verdict);
                       model_->grow(rows_.size());
                       showVerdict();
                   });
    }
    showVerdict();
}

void SharedPage::showVerdict() {
    if (!table_->currentIndex().isValid()) {
        return verdict_->present(Notice::Tone::Note,
                                 surveyor_.isBusy()
                                     ? tr("Looking for equal tensors…")
                                     : tr("Nothing is tied here, and no two tensors are equal."));
    }
    const auto& [pair, verdict] = rows_[table_->currentIndex().row()];
    std::vector<std::string> evidence = pair.evidence;
    if (pair.kind == SharedPair::Kind::Tie && fates_.contains(pair.secondName))
        evidence.push_back(fates_.at(pair.secondName));
    verdict_->present(verdict ? toneOfVerdict(pair, *verdict) : Notice::Tone::Note,
                      verdict ? toQt(verdict->sentence) : tr("Comparing…"), toQt(join(evidence, "\n")));
    if (verdict && verdict->kind == Verdict::Kind::Different)
        pictures_->offerZoomTo(verdict->comparison.position);
}

}  // namespace lens::ui
