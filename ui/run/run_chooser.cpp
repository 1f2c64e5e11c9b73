#include "ui/run/run_chooser.h"

#include <QDialogButtonBox>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/values/address.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

RunChooser::RunChooser(const fs::path& folder, std::vector<RunSummary> runs, QWidget* parent)
    : QDialog(parent),
      folder_(isRemote(folder) ? folder : fs::absolute(folder)),
      runs_(std::move(runs)),
      model_(new TableModel({tr("Run"), tr("Steps"), tr("Newest"), tr("Saved"), tr("On disk")},
                            std::bind_front(&RunChooser::cellAt, this), this)) {
    setWindowTitle(tr("Choose a run"));
    setAttribute(Qt::WA_DeleteOnClose);
    model_->reset([this] { return runs_.size(); });
    QTreeView* table = tableView(*model_);
    identify(table, "runs", tr("Runs"));
    const auto newest = std::ranges::max_element(runs_, {}, &RunSummary::savedAt);
    table->setCurrentIndex(model_->index(static_cast<int>(newest - runs_.begin()), 0));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Open | QDialogButtonBox::Cancel);
    buttons->button(QDialogButtonBox::Open)->setObjectName("openRun");
    for (QAbstractButton* button : buttons->buttons()) button->setIcon({});

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(
        plainLabel(LabelStyle::Strong,
                   tr("%1 holds %2").arg(fromPath(folder_), toQt(plural(std::ssize(runs_), "run")))));
    layout->addWidget(table);
    layout->addWidget(buttons);
    resize(760, 400);

    connect(table, &QTreeView::doubleClicked, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(this, &QDialog::accepted, this,
            [this, table] { emit runChosen(runs_[table->currentIndex().row()].folder); });
}

TableModel::Cell RunChooser::cellAt(int row, int column) const {
    const RunSummary& run = runs_[row];
    if (column == 0) return {fromPath(run.folder.lexically_relative(folder_.lexically_normal()))};
    using Cell = TableModel::Cell;
    const std::array cells{Cell{QString::number(run.steps), true}, Cell{toQt(run.newestStep)},
                           Cell{toQt(formatDate(run.savedAt))}, Cell{toQt(formatBytes(run.bytes)), true}};
    return cells[column - 1];
}

}  // namespace lens::ui
