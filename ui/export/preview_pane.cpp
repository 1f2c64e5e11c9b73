#include "ui/export/preview_pane.h"

#include <QTabBar>
#include <QVBoxLayout>
#include <functional>
#include <unordered_map>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

ArrangedPreview ArrangedPreview::of(ExportPreview preview) {
    const std::vector<ExportPreview::Name>& names = preview.names;
    std::unordered_map<std::string_view, std::vector<size_t>> piecesOf;
    for (size_t name = 0; name < names.size(); ++name) {
        if (!names[name].savedName.empty()) piecesOf[names[name].savedName].push_back(name);
    }

    std::vector<Row> rows;
    for (size_t name = 0; name < names.size(); ++name) {
        const auto pieces = piecesOf.find(names[name].savedName);
        if (pieces == piecesOf.end()) {
            rows.push_back({name});
        } else if (pieces->second.front() == name) {
            rows.push_back({name, pieces->second.size()});
            for (const size_t piece : pieces->second) rows.push_back({piece});
        }
    }
    return {std::move(preview), std::move(rows), std::ssize(piecesOf)};
}

PreviewPane::PreviewPane()
    : files_(new TableModel({tr("File"), tr("Size")}, std::bind_front(&PreviewPane::fileCellAt, this), this)),
      names_(new TableModel({tr("Name"), tr("Shape"), tr("Dtype")},
                            std::bind_front(&PreviewPane::nameCellAt, this), this)),
      total_(plainLabel(LabelStyle::Muted)) {
    files_->setObjectName("plannedFiles");
    names_->setObjectName("plannedNames");
    for (const auto& [model, title] :
         {std::pair(files_.get(), tr("Files")), std::pair(names_.get(), tr("Names"))}) {
        QTreeView* table = tableView(*model);
        table->setAccessibleName(title);
        tabs_->addTab(table, title);
    }
    tabs_->tabBar()->setAccessibleName(tr("Preview"));
    tabs_->setAccessibleName(tr("Preview"));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(tabs_, 1);
    layout->addWidget(total_);
}

void PreviewPane::showPreview(ArrangedPreview arranged) {
    names_->reset([] { return 0; });
    files_->reset([&] {
        arranged_ = std::move(arranged);
        return preview().contents.files.size();
    });
    names_->reset([this] { return arranged_.rows.size(); });

    tabs_->setTabText(1, arranged_.renamed > 0
                             ? tr("Names (%1 changed)").arg(toQt(formatExact(arranged_.renamed)))
                             : tr("Names"));
    const ExportContents& contents = preview().contents;
    if (contents.files.empty()) return total_->clear();
    total_->setText(tr("%1 in %2, %3")
                        .arg(toQt(plural(contents.tensorCount, "tensor")),
                             toQt(plural(std::ssize(contents.files), "file")),
                             toQt(formatBytes(contents.totalBytes()))));
}

TableModel::Cell PreviewPane::fileCellAt(int row, int column) const {
    const ExportContents::File& file = preview().contents.files[row];
    if (column == 0) return {toQt(file.name)};
    return {toQt(formatBytes(file.bytes)), true};
}

TableModel::Cell PreviewPane::nameCellAt(int row, int column) const {
    const ExportPreview::Name& name = preview().names[arranged_.rows[row].name];
    if (const size_t pieces = arranged_.rows[row].piecesBelow; pieces > 0) {
        const QStringList cells{
            toQt(name.savedName), pieces > 1 ? tr("split in %1").arg(pieces) : QString(), {}};
        return {cells[column], {}, palette().placeholderText().color()};
    }
    // En spaces, so that it is still shortened as a name is, from the left.
    const QString arrow = name.savedName.empty() ? "" : "\u2002→\u2002";
    if (column == 0) return {arrow + toQt(name.name)};
    return {column == 1 ? toQt(formatShape(name.shape)) : toQt(nameOf(name.dtype))};
}

}  // namespace lens::ui
