#include "ui/tensor/values_panel.h"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QHeaderView>
#include <QRegularExpression>
#include <QScrollBar>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

/// A table's header takes memory for each row, and a vector may have billions.
Range windowAround(int64_t place, int64_t size) {
    constexpr int64_t kMostInTable = 300'000;
    const int64_t count = std::min(size, kMostInTable);
    return {std::clamp<int64_t>(place - count / 2, 0, size - count), count};
}

/// The elements that a header shows now, and some to each side.
Range nearlyVisibleIn(const QHeaderView& header, Range window) {
    const int onScreen = (header.orientation() == Qt::Vertical ? header.height() : header.width()) /
                             header.defaultSectionSize() +
                         2;
    const int64_t first = std::max(header.logicalIndexAt(0) - onScreen, 0);
    const Range near = clampedTo({first, int64_t{3} * onScreen}, window.count);
    return {window.first + near.first, near.count};
}

/// The flat index of "[3, -1]" or "3 5", counted as in Python; dimensions left out at the end are zero.
std::optional<int64_t> parsePosition(const QString& text, const Shape& shape) {
    static const QRegularExpression kSeparators(R"([\s,\[\]()]+)");
    const QStringList words = text.split(kSeparators, Qt::SkipEmptyParts);
    if (words.isEmpty() || words.size() > std::ssize(shape)) return std::nullopt;
    int64_t index = 0;
    for (qsizetype axis = 0; axis < words.size(); ++axis) {
        bool isNumber = false;
        const int64_t place = words[axis].toLongLong(&isNumber);
        if (!isNumber || place < -shape[axis] || place >= shape[axis]) return std::nullopt;
        index += (place < 0 ? place + shape[axis] : place) * flatStride(shape, axis);
    }
    return index;
}

}  // namespace

ValuesPanel::ValuesPanel() {
    identify(table_, "values", tr("Values"));
    identify(index_, "goTo", tr("Go to an index"));
    identify(sheet_, "slice", tr("Slice"));
    status_->setObjectName("valuesStatus");
    copy_->setObjectName("copyValues");
    saveNpy_->setObjectName("saveNpy");
    saveNpy_->setToolTip(tr("The whole tensor, for numpy"));
    saveCsv_->setObjectName("saveCsv");
    saveCsv_->setToolTip(tr("The slice that is shown"));
    sheet_->setPrefix(tr("Slice "));
    table_->setModel(model_);
    table_->setSelectionMode(QAbstractItemView::ContiguousSelection);
    table_->setTabKeyNavigation(false);
    table_->setWordWrap(false);
    table_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
    for (QHeaderView* header : {table_->horizontalHeader(), table_->verticalHeader()})
        header->setHighlightSections(false);
    layOutPanel();

    QAction* copy = table_->addAction(tr("Copy"), QKeySequence::Copy, this, &ValuesPanel::copySelection);
    copy->setShortcutContext(Qt::WidgetShortcut);
    connect(copy_, &QPushButton::clicked, this, &ValuesPanel::copySelection);
    connect(saveNpy_, &QPushButton::clicked, this, [this] { askToSave("npy"); });
    connect(saveCsv_, &QPushButton::clicked, this, [this] { askToSave("csv"); });
    connect(index_, &QLineEdit::returnPressed, this, &ValuesPanel::goToTypedIndex);
    connect(sheet_, &QSpinBox::valueChanged, this, &ValuesPanel::showSheet);
    for (const QScrollBar* bar : {table_->horizontalScrollBar(), table_->verticalScrollBar()})
        connect(bar, &QScrollBar::valueChanged, this, &ValuesPanel::readVisibleCells, Qt::QueuedConnection);
    for (JobRunner* runner : {&reader_, &copier_, &saver_})
        connect(runner, &JobRunner::failed, this,
                [this](const Finding& fault) { status_->setText(toQt(fault.message)); });
}

void ValuesPanel::layOutPanel() {
    auto* controls = new QHBoxLayout;
    controls->addWidget(index_, 1);
    controls->addWidget(sheet_);
    for (QPushButton* button : {copy_, saveNpy_, saveCsv_}) {
        button->setAutoDefault(false);
        controls->addWidget(button);
    }
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(controls);
    layout->addWidget(table_, 1);
    layout->addWidget(status_);
    layout->addWidget(progress_);
}

void ValuesPanel::showTensor(std::optional<ShownTensor> shown) {
    shown_ = std::move(shown);
    const bool hasValues = shown_ && !shown_->tensor.form.isLost && shown_->tensor.form.count() > 0;
    if (!hasValues) shown_.reset();
    shape_ = shown_ ? SheetShape::of(shown_->tensor.form.shape) : SheetShape();
    for (QWidget* control : std::initializer_list<QWidget*>{index_, copy_, saveNpy_, saveCsv_})
        control->setEnabled(hasValues);
    // Wide enough for the longest number, as one that is cut short would mislead.
    const bool isShort = !shown_ || (!shown_->minus && sizeOf(shown_->tensor.form.dtype) <= 4 &&
                                     shown_->tensor.form.dtype != DType::C32);
    const char* longest = isShort ? "  -0.000000000000  " : "  -0.0000000000000000e-000  ";
    table_->horizontalHeader()->setDefaultSectionSize(fontMetrics().horizontalAdvance(longest));
    index_->clear();
    const QString last =
        shown_ ? toQt(formatPosition(shown_->tensor.form.count() - 1, shown_->tensor.form.shape)) : QString();
    index_->setPlaceholderText(tr("Go to an index, such as %1").arg(last));

    const QSignalBlocker quiet(sheet_);
    sheet_->setRange(0, static_cast<int>(std::min<int64_t>(shape_.sheets() - 1, INT_MAX)));
    sheet_->setValue(0);
    sheet_->setVisible(!shape_.leading.empty());
    showWindowAround(0, 0);
}

void ValuesPanel::showWindowAround(int64_t row, int64_t column) {
    model_->setWindow({windowAround(row, shape_.rows), windowAround(column, shape_.columns)});
    showSheet();
}

void ValuesPanel::showSheet() {
    QStringList phrases;
    if (!shown_) phrases << tr("It has no values to show");
    if (!shape_.leading.empty())
        phrases << toQt(formatPosition(sheet_->value(), shape_.leading)).chopped(1) + ", :, :]";
    if (shown_ && shown_->tensor.form.dtype >= DType::C32) phrases << tr("Magnitudes of complex numbers");
    if (model_->window() != Region{{0, shape_.rows}, {0, shape_.columns}})
        phrases << tr("A part of it; go to an index to see another");
    status_->setText(phrases.join(" · "));
    model_->setBlock({}, {});
    readVisibleCells();
}

void ValuesPanel::readVisibleCells() {
    if (!shown_) return reader_.abandon();
    const SheetRegion region{sheet_->value(),
                             {nearlyVisibleIn(*table_->verticalHeader(), model_->window().rows),
                              nearlyVisibleIn(*table_->horizontalHeader(), model_->window().columns)}};
    reader_.run(
        [shown = *shown_, region](Job& job) {
            return shown.service().cellTexts(shown.subject(), region, job);
        },
        [this, region](std::vector<std::string> texts) { model_->setBlock(region.cells, std::move(texts)); });
}

void ValuesPanel::goToTypedIndex() {
    if (!shown_) return;
    const Shape& shape = shown_->tensor.form.shape;
    const std::optional<int64_t> index = parsePosition(index_->text(), shape);
    if (!index)
        return status_->setText(
            tr("“%1” is no index into %2.").arg(index_->text(), toQt(formatShape(shape))));

    const int64_t row = *index / shape_.columns % shape_.rows;
    const int64_t column = *index % shape_.columns;
    sheet_->setValue(static_cast<int>(*index / shape_.columns / shape_.rows));
    showWindowAround(row, column);
    const Region& window = model_->window();
    const QModelIndex cell = model_->index(static_cast<int>(row - window.rows.first),
                                           static_cast<int>(column - window.columns.first));
    table_->doItemsLayout();  // or it would scroll within the rows that it had before
    table_->setCurrentIndex(cell);
    table_->scrollTo(cell, QAbstractItemView::PositionAtCenter);
    table_->setFocus();
    readVisibleCells();
}

void ValuesPanel::copySelection() {
    constexpr int64_t kMostCopied = 1'000'000;
    const QItemSelectionRange chosen = table_->selectionModel()->selection().value(0);
    if (!shown_ || !chosen.isValid()) return status_->setText(tr("Select some cells first."));
    const Region& window = model_->window();
    const SheetRegion region{sheet_->value(),
                             {{window.rows.first + chosen.top(), chosen.height()},
                              {window.columns.first + chosen.left(), chosen.width()}}};
    const int64_t count = region.cells.rows.count * region.cells.columns.count;
    if (count > kMostCopied)
        return status_->setText(tr("That is too much for the clipboard. Save it as a file."));

    const auto ask = [shown = *shown_, region](Job& job) {
        std::string lines;
        int64_t done = 0;
        for (const std::string& text : shown.service().cellTexts(shown.subject(), region, job))
            lines.append(text).push_back(++done % region.cells.columns.count == 0 ? '\n' : '\t');
        return toQt(lines).chopped(1);
    };
    copier_.run(ask, [this, count](const QString& lines) {
        QApplication::clipboard()->setText(lines);
        status_->setText(tr("Copied %1.").arg(toQt(plural(count, "value"))));
    });
}

void ValuesPanel::askToSave(const QString& extension) {
    if (!shown_) return;
    if (saver_.isBusy()) return status_->setText(tr("Another file is still being saved."));
    const auto save = [shown = *shown_, sheet = sheet_->value()](const QString& file, Job& job) {
        shown.service().saveValues(shown.subject(), sheet, toPath(file), job);
        return file;
    };
    QFileDialog dialog(this, tr("Save the values"),
                       toQt(shown_->tensor.key.name).replace('/', '-') + '.' + extension, "*." + extension);
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(extension);
    if (dialog.exec() != QDialog::Accepted) return;
    progress_->begin(tr("Saving the values"));
    saver_.run(std::bind_front(save, dialog.selectedFiles().value(0)), [this](const QString& file) {
        progress_->hide();
        status_->setText(tr("Saved %1").arg(file));
    });
}

void ValuesPanel::resizeEvent(QResizeEvent* /*event*/) {
    QMetaObject::invokeMethod(this, &ValuesPanel::readVisibleCells, Qt::QueuedConnection);
}

}  // namespace lens::ui
