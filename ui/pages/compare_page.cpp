#include "ui/pages/compare_page.h"

#include <QVBoxLayout>

#include "core/layouts/open.h"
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
    connect(&comparer_, &JobRunner::failed, this, [this](const QString& fault) {
        summary_->present(Notice::Tone::Error, tr("Cannot compare"), fault);
    });
    connect(&comparer_, &JobRunner::cancelled, this,
            [this] { summary_->present(Notice::Tone::Note, tr("The comparison was cancelled.")); });
}

void ComparePage::compare(CheckpointPtr first, const fs::path& other) {
    clear();
    first_ = std::move(first);
    progress_->begin(tr("Opening"));
    comparer_.run(
        [first = first_, other](Job& job) {
            CheckpointPtr second = openCheckpoint(other, {}, job);
            return std::pair(second, diff(*first, *second, job));
        },
        [this](std::pair<CheckpointPtr, Diff> result) {
            second_ = std::move(result.first);
            showDiff(std::move(result.second));
        });
}

void ComparePage::clear() {
    comparer_.abandon();
    progress_->hide();
    summary_->hide();
    model_->reset([this] { return (diff_ = {}).tensors.size(); });
    chart_->setMessage(" ");
    pictures_->showPair({}, {});
    first_ = second_ = nullptr;
}

void ComparePage::showDiff(Diff diff) {
    progress_->hide();
    std::stable_partition(diff.tensors.begin(), diff.tensors.end(), [](const TensorDiff& tensor) {
        return tensor.status >= TensorDiff::Status::OnlyInFirst;
    });
    model_->reset([&] { return (diff_ = std::move(diff)).tensors.size(); });
    QString sides = tr("A: %1\nB: %2").arg(fromPath(first_->location.path), fromPath(second_->location.path));
    if (!diff_.damage.empty()) sides += '\n' + toQt(diff_.damage[0].message);
    summary_->present(!diff_.damage.empty()    ? Notice::Tone::Warning
                      : diff_.differing() == 0 ? Notice::Tone::Good
                                               : Notice::Tone::Note,
                      toQt(diff_.summary()), sides);
    chart_->showLayers(changeByLayer(diff_));

    const auto mostChanged = std::ranges::max_element(
        diff_.tensors, {}, [](const TensorDiff& tensor) { return tensor.comparison.largest; });
    table_->setCurrentIndex(
        sorted_->mapFromSource(model_->index(static_cast<int>(mostChanged - diff_.tensors.begin()), 0)));
}

TableModel::Cell ComparePage::cellAt(int row, int column) const {
    const TensorDiff& tensor = diff_.tensors[row];
    const bool isMismatch = tensor.status >= TensorDiff::Status::OnlyInFirst;
    if (column == 0) return {toQt(tensor.name)};
    if (column == 1)
        return isMismatch ? TableModel::Cell{toQt(tensor.describe()), {}, Colors::current().error}
                          : TableModel::Cell{toQt(nameOf(tensor.status))};
    const double change = column == 2 ? tensor.comparison.largest : tensor.comparison.relative;
    return {isMismatch ? QString() : formatValue(change, 3), change};
}

void ComparePage::showRow(const QModelIndex& sorted) {
    if (!sorted.isValid()) return;
    const TensorDiff& tensor = diff_.tensors[sorted_->mapToSource(sorted).row()];
    pictures_->showPair({tr("A: %1").arg(toQt(tensor.name)), tensor.first, first_},
                        {tr("B: %1").arg(toQt(tensor.name)), tensor.second, second_});
    if (tensor.comparison.differing > 0) pictures_->offerZoomTo(tensor.comparison.position);
}

}  // namespace lens::ui
