#include "ui/compare/compare_page.h"

#include <QHeaderView>
#include <QScopedValueRollback>
#include <QVBoxLayout>

#include "ui/bridge/release.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

QString nameOfSide(const OpenCheckpoint& side) {
    return toQt(side.info().location.runName() + " / " + side.info().location.stepName());
}

}  // namespace

ComparePage::ComparePage()
    : model_(new TableModel(
          {tr("Tensor"), tr("Status"), tr("Largest"), tr("Relative")},
          [this](int row, int column) { return cellAt(row, column); }, this)),
      table_(tableView(*model_)) {
    identify(table_, "differences", tr("Differences"));
    identify(chart_, "layerChart", tr("Relative change by layer"));
    table_->header()->setSectionsClickable(true);
    table_->header()->setSortIndicator(-1, Qt::AscendingOrder);
    table_->header()->setSortIndicatorClearable(true);
    summary_->setObjectName("diffSummary");
    summary_->limitToLines(3);
    chart_->xAxis->setLabel(tr("layer"));
    chart_->yAxis->setLabel(tr("relative change"));

    auto* overview = new QHBoxLayout;
    overview->addWidget(table_, 3);
    overview->addWidget(chart_, 2);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(progress_);
    layout->addWidget(summary_);
    layout->addLayout(overview, 2);
    layout->addWidget(pictures_, 3);

    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &ComparePage::showRow);
    connect(table_->header(), &QHeaderView::sortIndicatorChanged, this, &ComparePage::arrange);
    connect(chart_, &BarPlot::barClicked, this, [this](int bar) {
        const auto row = std::ranges::find(rows_.tensors, rows_.tensorOfLayer[bar]) - rows_.tensors.begin();
        table_->setCurrentIndex(model_->index(static_cast<int>(row), 0));
    });
    connect(&comparer_, &JobRunner::failed, this, [this](const Finding& fault) {
        summary_->present(Notice::Tone::Error, tr("Cannot compare"), messageWithControls(fault));
    });
    connect(&comparer_, &JobRunner::cancelled, this,
            [this] { summary_->present(Notice::Tone::Note, tr("The comparison was cancelled.")); });
}

void ComparePage::compare(DocumentPtr document, const fs::path& other) {
    currentName_.clear();
    follow(std::move(document), other);
}

void ComparePage::follow(DocumentPtr document, const fs::path& other) {
    clear();
    otherPath_ = other;
    progress_->begin(tr("Opening"));
    const auto ask = [document = std::move(document), other](Job& job) {
        return StepComparison::of(document, releasedByWorker(document->checkpoint()->openBeside(other, job)),
                                  StepComparison::Against::Earlier, {}, job);
    };
    comparer_.run(ask, [this](StepComparisonPtr comparison) { showComparison(std::move(comparison)); });
}

void ComparePage::compareLayer(const ServicePtr& service, const LayerQuestion& question) {
    clear();
    currentName_ = question.tensor;
    progress_->begin(tr("Opening"));
    const auto ask = [service, question](Job& job) {
        const auto open = [&](const SaveAddress& save) {
            return OpenCheckpoint::open(service, save.path, save.options, job);
        };
        return StepComparison::of(Document::load(open(question.later), job),
                                  releasedByWorker(open(question.earlier)), StepComparison::Against::Other,
                                  question.layer, job);
    };
    comparer_.run(ask, [this](StepComparisonPtr comparison) { showComparison(std::move(comparison)); });
}

void ComparePage::compareAgain(bool swapsSides, const TensorScope& scope) {
    progress_->begin(tr("Comparing"));
    const auto ask = [before = comparison_, swapsSides, scope](Job& job) {
        using enum StepComparison::Against;
        const bool isOtherFirst = (before->a == before->other()) != swapsSides;
        return StepComparison::of(before->document, before->other(), isOtherFirst ? Other : Open, scope, job);
    };
    comparer_.run(ask, [this](StepComparisonPtr comparison) { showComparison(std::move(comparison)); });
}

void ComparePage::clear() {
    comparer_.abandon();
    otherPath_.clear();
    showComparison(nullptr);
}

void ComparePage::setFilter(const QString& filter) {
    filter_ = filter;
    arrange();
}

void ComparePage::showComparison(StepComparisonPtr comparison) {
    arranger_.abandon();
    progress_->hide();
    summary_->hide();
    showRows({});
    comparison_ = std::move(comparison);
    if (comparison_ && !otherPath_.empty()) otherPath_ = comparison_->other()->info().location.path;
    emit comparisonChanged(comparison_);
    arrange();
}

void ComparePage::arrange() {
    if (!comparison_) return;
    QHeaderView& header = *table_->header();
    header.setSortIndicatorShown(header.sortIndicatorSection() >= 0);
    const ComparisonRows::Query query{filter_, header.sortIndicatorSection(),
                                      header.sortIndicatorOrder() == Qt::DescendingOrder};
    arranger_.run(
        [comparison = comparison_, query](Job& /*job*/) { return ComparisonRows::of(*comparison, query); },
        [this](ComparisonRows rows) {
            showRows(std::move(rows));
            showSummary();
            layout()->activate();
            table_->scrollTo(table_->currentIndex(), QAbstractItemView::PositionAtCenter);
        });
}

void ComparePage::showSummary() {
    const Diff& diff = comparison_->diff;
    QString message = tr("From A, %1, to B, %2. Changes are relative to A.")
                          .arg(nameOfSide(*comparison_->a), nameOfSide(*comparison_->b));
    const TensorScope& scope = comparison_->scope;
    if (!scope.names.empty()) message.prepend(tr("Only %1. ").arg(scope.title));
    if (!filter_.trimmed().isEmpty())
        message += tr(" The filter leaves %1 of them.").arg(rows_.tensors.size());
    if (!diff.damage.empty()) message += '\n' + messageWithControls(diff.damage[0]);
    Notice::Tone tone = diff.differing() == 0 ? Notice::Tone::Good : Notice::Tone::Note;
    if (!diff.damage.empty() || comparison_->stuck + comparison_->nonFinite > 0) tone = Notice::Tone::Warning;
    summary_->present(tone, comparison_->summary, message);
    summary_->setToolTip(asTooltip(tr("A: %1\nB: %2")
                                       .arg(fromPath(comparison_->a->info().location.path),
                                            fromPath(comparison_->b->info().location.path))));
    if (!scope.names.empty())
        summary_->addButton(tr("All layers"), [this] { compareAgain(/*swapsSides=*/false, {}); });
    summary_->addButton(tr("Swap A and B"),
                        [this] { compareAgain(/*swapsSides=*/true, comparison_->scope); });
}

void ComparePage::showRows(ComparisonRows rows) {
    model_->reset([&] {
        rows_ = std::move(rows);
        return rows_.tensors.size();
    });
    chart_->showBars(rows_.layers);
    chart_->setVisible(!comparison_ || comparison_->scope.names.empty());
    pictures_->showPair({}, {});
    if (rows_.tensors.empty()) return;
    if (std::ranges::none_of(rows_.layers, [](const BarPlot::Bar& layer) { return layer.value > 0; }))
        chart_->setMessage(tr("No change to chart"));

    select(currentName_);
    // With a filter, the tree may lack the row, and would drop the filter to show it.
    const QScopedValueRollback following(isFollowing_, !filter_.isEmpty());
    if (!table_->currentIndex().isValid()) table_->setCurrentIndex(model_->index(rows_.mostChangedRow, 0));
}

void ComparePage::select(const std::string& name) {
    const QScopedValueRollback following(isFollowing_, true);
    for (int row = 0; row < std::ssize(rows_.tensors); ++row) {
        if (tensorAt(row).name == name) return table_->setCurrentIndex(model_->index(row, 0));
    }
}

TableModel::Cell ComparePage::cellAt(int row, int column) const {
    const TensorDiff& tensor = tensorAt(row);
    if (column == ComparisonRows::kTensor) return {toQt(tensor.name)};
    if (column == ComparisonRows::kStatus) {
        QColor color;
        if (tensor.isMismatch()) color = Colors::current().error;
        if (comparison_->isStuck(tensor)) color = Colors::current().warning;
        return {comparison_->statusOf(tensor), {}, color};
    }
    const double change =
        column == ComparisonRows::kLargest ? tensor.comparison.largest : tensor.comparison.relative;
    return {tensor.isMismatch() ? QString() : formatValue(change, 3), true};
}

void ComparePage::showRow(const QModelIndex& current) {
    if (!current.isValid()) return;
    currentName_ = tensorAt(current.row()).name;
    if (isVisible()) showPictures();
    if (!isFollowing_) emit tensorChosen(currentName_);
}

void ComparePage::showPictures() {
    if (!table_->currentIndex().isValid()) return;
    const TensorDiff& tensor = tensorAt(table_->currentIndex().row());
    const auto sideOf = [&](const QString& title, const OpenCheckpointPtr& checkpoint,
                            const std::optional<TensorForm>& form) {
        const Location& location = checkpoint->info().location;
        const bool haveOneName =
            comparison_->a->info().location.stepName() == comparison_->b->info().location.stepName();
        PairView::Side side{title.arg(toQt(haveOneName ? location.runName() : location.stepName()))};
        if (form)
            side.tensor = {
                checkpoint, {tensor.name}, *form, checkpoint == comparison_->a ? nullptr : comparison_->a};
        return side;
    };
    pictures_->showPair(sideOf(tr("A: %1"), comparison_->a, tensor.first),
                        sideOf(tr("B: %1"), comparison_->b, tensor.second));
    pictures_->markDifference(tensor.comparison);
}

void ComparePage::showEvent(QShowEvent* /*event*/) {
    showPictures();
}

}  // namespace lens::ui
