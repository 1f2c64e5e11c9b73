#include "ui/compare/shared_page.h"

#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

Notice::Tone toneOfVerdict(const SharedPair& pair, const Verdict& verdict, const TieFate* fate) {
    if (verdict.kind == Verdict::Kind::Incomparable || pair.hasConflict) return Notice::Tone::Warning;
    if (pair.kind == SharedPair::Kind::Chosen || pair.kind == SharedPair::Kind::Twins)
        return Notice::Tone::Note;
    if (verdict.kind == Verdict::Kind::Different) return Notice::Tone::Error;
    if (fate == nullptr || fate->kind == TieFate::Kind::Kept) return Notice::Tone::Good;
    return fate->kind == TieFate::Kind::Lost ? Notice::Tone::Warning : Notice::Tone::Note;
}

}  // namespace

SharedPage::SharedPage()
    : model_(new TableModel(
          {tr("Tensor"), tr("Same as"), tr("Why"), tr("Verdict")},
          [this](int row, int column) { return cellAt(row, column); }, this)),
      table_(tableView(*model_, 2)) {
    identify(table_, "pairs", tr("Pairs of tensors"));
    table_->setMaximumHeight(fontMetrics().height() * 7);
    verdict_->setObjectName("verdict");
    verdict_->limitToLines(5);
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
        connect(runner, &JobRunner::failed, this, [this](const Finding& fault) {
            verdict_->present(Notice::Tone::Error, tr("Cannot be compared"), messageWithControls(fault));
        });
    }
}

void SharedPage::showDocument(DocumentPtr document) {
    surveyor_.abandon();
    document_ = std::move(document);
    examiner_.abandon();
    unexamined_.reset();
    fates_.clear();
    hasStarted_ = false;
    model_->reset([this] {
        rows_ = document_->declaredPairs();
        return rows_.size();
    });
    showCurrent();
    if (isVisible()) survey();
}

void SharedPage::compare(const TensorInfo& first, const TensorInfo& second) {
    const auto sideOf = [](const TensorInfo& tensor) {
        return SharedPair::Side{tensor.name, {tensor.name}, tensor.formOf(State::Weights)};
    };
    rows_.push_back({SharedPair::Kind::Chosen, sideOf(first), sideOf(second)});
    model_->grow(rows_.size());
    table_->setCurrentIndex(model_->index(model_->rowCount() - 1, 0));
}

void SharedPage::showExport(ExportReport report) {
    examiner_.abandon();
    fates_.clear();
    unexamined_ = std::move(report);
    showVerdict();
    if (isVisible()) examineExport();
}

void SharedPage::examineExport() {
    const auto ask = [document = document_, report = *unexamined_](Job& job) {
        const std::vector<TieFate> found = document->service().examineTies(report, job);
        std::map<std::string, TieFate> fates;
        for (size_t i = 0; i < found.size(); ++i) fates[report.ties[i].aliasInCheckpoint] = found[i];
        return fates;
    };
    unexamined_.reset();
    examiner_.run(ask, [this](std::map<std::string, TieFate> fates) {
        fates_ = std::move(fates);
        model_->grow(rows_.size());
        showVerdict();
    });
}

void SharedPage::showEvent(QShowEvent* /*event*/) {
    if (document_ && !hasStarted_) survey();
    if (unexamined_) examineExport();
}

TableModel::Cell SharedPage::cellAt(int row, int column) const {
    const SharedPair& pair = rows_[row];
    const std::optional<Verdict>& verdict = pair.verdict;
    if (column < 2) return {toQt(column == 0 ? pair.first.title : pair.second.title)};
    const QStringList reasons{tr("declared tie"), tr("another rank's copy"), tr("equal, but not tied"),
                              tr("your choice")};
    if (column == 2)
        return {reasons[static_cast<int>(pair.kind)] + (pair.hasConflict ? tr(", in conflict") : QString())};
    if (!verdict) return {tr("comparing…")};
    const TieFate* fate = fateOf(pair);
    const bool isUntied = fate != nullptr && fate->kind != TieFate::Kind::Kept;
    return {toQt(verdict->word) + (isUntied ? tr("; not tied in the export") : QString()),
            {},
            Notice::colorOf(toneOfVerdict(pair, *verdict, fate))};
}

const TieFate* SharedPage::fateOf(const SharedPair& pair) const {
    const auto found = fates_.find(pair.second.title);
    return pair.kind == SharedPair::Kind::Tie && found != fates_.end() ? &found->second : nullptr;
}

void SharedPage::survey() {
    hasStarted_ = true;
    surveyor_.run(
        [document = document_](Job& job) { return document->service().surveyPairs(document->id(), job); },
        [this](PairSurvey survey) { showSurvey(std::move(survey)); });
    if (!table_->currentIndex().isValid()) table_->setCurrentIndex(model_->index(0, 0));
    showVerdict();
}

/// The declared pairs have their rows already. The twins go behind any that the user has chosen meanwhile.
void SharedPage::showSurvey(PairSurvey survey) {
    for (size_t i = 0; i < survey.pairs.size(); ++i) {
        if (survey.pairs[i].kind == SharedPair::Kind::Twins) {
            rows_.push_back(std::move(survey.pairs[i]));
        } else {
            rows_[i].verdict = survey.pairs[i].verdict;
        }
    }
    if (!survey.drifts.empty()) emit driftsFound(survey.drifts);
    model_->grow(rows_.size());
    if (!table_->currentIndex().isValid()) table_->setCurrentIndex(model_->index(0, 0));
    showVerdict();
}

void SharedPage::showCurrent() {
    judge_.abandon();
    const int row = table_->currentIndex().row();
    if (row < 0) {
        pictures_->showPair({}, {});
        return showVerdict();
    }

    const SharedPair& pair = rows_[row];
    const auto sideOf = [this](const SharedPair::Side& side) {
        return PairView::Side{toQt(side.title), TensorHandle{document_->checkpoint(), side.key, side.form}};
    };
    pictures_->showPair(sideOf(pair.first), sideOf(pair.second));
    if (!pair.verdict) {
        judge_.run([document = document_,
                    pair](Job& job) { return document->service().judge(document->id(), pair, job); },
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
    const SharedPair& pair = rows_[table_->currentIndex().row()];
    const std::optional<Verdict>& verdict = pair.verdict;
    std::vector<std::string> evidence = pair.evidence;
    const TieFate* fate = fateOf(pair);
    if (fate != nullptr) evidence.push_back(fate->sentence);
    verdict_->present(verdict ? toneOfVerdict(pair, *verdict, fate) : Notice::Tone::Note,
                      verdict ? toQt(verdict->sentence) : tr("Comparing…"),
                      toQt(separatedBy(evidence, "\n")));
    if (verdict) pictures_->markDifference(verdict->comparison);
}

}  // namespace lens::ui
