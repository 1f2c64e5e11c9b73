#include "ui/pages/compare_page.h"

#include <QVBoxLayout>

#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

ComparePage::ComparePage()
    : model_(new TableModel(
          {tr("Tensor"), tr("Status"), tr("Largest"), tr("Relative")},
          [this](int row, int column) { return cellAt(row, column); }, this)) {
    sorted_->setSourceModel(model_.get());
    sorted_->setSortRole(TableModel::kSortRole);
    table_ = tableView(*sorted_);
    table_->setObjectName("differences");
    table_->sortByColumn(-1, Qt::AscendingOrder);
    table_->setSortingEnabled(true);
    summary_->setObjectName("diffSummary");

    auto* overview = new QHBoxLayout;
    overview->addWidget(table_, 3);
    overview->addWidget(chart_, 2);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(progress_);
    layout->addWidget(summary_);
    layout->addLayout(overview, 1);
    layout->addWidget(pictures_, 1);

    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &ComparePage::showRow);
    connect(&comparer_, &JobRunner::failed, this, [this](const Finding& fault) {
        summary_->present(Notice::Tone::Error, tr("Cannot compare"), messageWithControls(fault));
    });
    connect(&comparer_, &JobRunner::cancelled, this,
            [this] { summary_->present(Notice::Tone::Note, tr("The comparison was cancelled.")); });
}

void ComparePage::compare(OpenCheckpointPtr first, const fs::path& other) {
    clear();
    first_ = std::move(first);
    progress_->begin(tr("Opening"));
    comparer_.run(
        [first = first_, other](Job& job) {
            OpenCheckpointPtr second = first->openBeside(other, job);
            return std::pair(second, first->service().diff(first->id(), second->id(), job));
        },
        [this](std::pair<OpenCheckpointPtr, Diff> result) {
            second_ = std::move(result.first);
            showDiff(std::move(result.second));
        });
}

void ComparePage::clear() {
    comparer_.abandon();
    progress_->hide();
    summary_->hide();
    setDiff({});
    chart_->setMessage(" ");
    pictures_->showPair({}, {});
    first_.reset();
    second_.reset();
}

void ComparePage::setDiff(Diff diff) {
    model_->reset([&] {
        diff_ = std::move(diff);
        return diff_.tensors.size();
    });
}

void ComparePage::showDiff(Diff diff) {
    progress_->hide();
    std::stable_partition(diff.tensors.begin(), diff.tensors.end(), std::mem_fn(&TensorDiff::isMismatch));
    setDiff(std::move(diff));

    QString sides = tr("A: %1\nB: %2")
                        .arg(fromPath(first_->info().location.path), fromPath(second_->info().location.path));
    Notice::Tone tone = diff_.differing() == 0 ? Notice::Tone::Good : Notice::Tone::Note;
    if (!diff_.damage.empty()) {
        sides += '\n' + messageWithControls(diff_.damage[0]);
        tone = Notice::Tone::Warning;
    }
    summary_->present(tone, toQt(diff_.summary()), sides);
    chart_->showLayers(diff_.layers);

    const auto mostChanged = std::ranges::max_element(
        diff_.tensors, {}, [](const TensorDiff& tensor) { return tensor.comparison.largest; });
    table_->setCurrentIndex(
        sorted_->mapFromSource(model_->index(static_cast<int>(mostChanged - diff_.tensors.begin()), 0)));
}

TableModel::Cell ComparePage::cellAt(int row, int column) const {
    const TensorDiff& tensor = diff_.tensors[row];
    const bool isMismatch = tensor.isMismatch();
    if (column == 0) return {toQt(tensor.name)};
    if (column == 1 && isMismatch) return {toQt(tensor.describe()), {}, Colors::current().error};
    if (column == 1) return {toQt(nameOf(tensor.status))};
    const double change = column == 2 ? tensor.comparison.largest : tensor.comparison.relative;
    return {isMismatch ? QString() : formatValue(change, 3), change};
}

void ComparePage::showRow(const QModelIndex& sorted) {
    if (!sorted.isValid()) return;
    const TensorDiff& tensor = diff_.tensors[sorted_->mapToSource(sorted).row()];
    const auto sideOf = [&](const QString& title, const OpenCheckpointPtr& checkpoint,
                            const std::optional<TensorForm>& form) {
        PairView::Side side{title.arg(toQt(tensor.name))};
        if (form) side.tensor = {checkpoint, {tensor.name}, *form, checkpoint == first_ ? nullptr : first_};
        return side;
    };
    pictures_->showPair(sideOf(tr("A: %1"), first_, tensor.first),
                        sideOf(tr("B: %1"), second_, tensor.second));
    if (tensor.comparison.differing > 0) pictures_->offerZoomTo(tensor.comparison.position);
}

}  // namespace lens::ui
