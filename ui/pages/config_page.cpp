#include "ui/pages/config_page.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QVBoxLayout>

#include "core/service/json_rows.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"
#include "ui/widgets/roomy_delegate.h"

namespace lens::ui {
namespace {

/// Those that hold the text, with all that is under them and the branches that lead to them.
std::vector<JsonRow> rowsMatching(const std::vector<JsonRow>& rows, const QString& text) {
    std::vector<JsonRow> kept;
    std::vector<const JsonRow*> pending;  // the branches above this row that are not kept yet
    int depthOfMatch = INT_MAX;
    for (const JsonRow& row : rows) {
        if (row.depth <= depthOfMatch)
            depthOfMatch =
                toQt(row.key + ' ' + row.value).contains(text, Qt::CaseInsensitive) ? row.depth : INT_MAX;
        std::erase_if(pending, [&row](const JsonRow* branch) { return branch->depth >= row.depth; });
        pending.push_back(&row);
        if (depthOfMatch == INT_MAX) continue;
        for (const JsonRow* branch : std::exchange(pending, {})) kept.push_back(*branch);
    }
    return kept;
}

/// Items belong to no widget until they are added to one, so a worker can build them.
std::unique_ptr<QTreeWidgetItem> itemOfJson(const QString& title, const std::string& json,
                                            const QString& search) {
    constexpr size_t kMostRows = 1000;
    constexpr qsizetype kLongestValue = 2000;
    auto top = std::make_unique<QTreeWidgetItem>(QStringList{title});
    const std::vector<JsonRow> rows = rowsMatching(rowsOfJson(json), search);
    if (rows.empty())
        top->setText(1, json.empty() || search.isEmpty() ? QObject::tr("None was saved")
                                                         : QObject::tr("Nothing matches"));
    if (rows.size() > kMostRows)
        top->setText(
            1, QObject::tr("The first %1 of %2 rows; search for others").arg(kMostRows).arg(rows.size()));

    std::vector<QTreeWidgetItem*> parents{top.get()};
    for (const JsonRow& row : std::span(rows).first(std::min(rows.size(), kMostRows))) {
        parents.resize(row.depth + 1);
        parents.push_back(
            new QTreeWidgetItem(parents.back(), {toQt(row.key), toQt(row.value).left(kLongestValue)}));
    }
    return top;
}

}  // namespace

ConfigPage::ConfigPage() {
    identify(search_, "configSearch", tr("Search the configs"));
    identify(tree_, "config", tr("Configs"));
    search_->setPlaceholderText(tr("Search keys and values"));
    tree_->setHeaderLabels({tr("Key"), tr("Value")});
    tree_->setItemDelegate(new RoomyDelegate(tree_));
    tree_->setUniformRowHeights(true);
    tree_->setAlternatingRowColors(true);
    tree_->header()->resizeSection(0, fontMetrics().averageCharWidth() * 50);
    tree_->setContextMenuPolicy(Qt::ActionsContextMenu);
    QAction* copy = tree_->addAction(tr("Copy the value"), QKeySequence::Copy, this, [this] {
        if (const QTreeWidgetItem* item = tree_->currentItem())
            QApplication::clipboard()->setText(item->text(1));
    });
    copy->setShortcutContext(Qt::WidgetShortcut);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(search_);
    layout->addWidget(tree_);
    connect(search_, &QLineEdit::textChanged, this, &ConfigPage::rebuild);
    connect(&builder_, &JobRunner::failed, this, [this](const Finding& fault) {
        tree_->addTopLevelItem(new QTreeWidgetItem({tr("Cannot be shown"), toQt(fault.message)}));
    });
}

void ConfigPage::showDocument(DocumentPtr document) {
    document_ = std::move(document);
    builder_.abandon();
    tree_->clear();
    rebuild();
}

void ConfigPage::showEvent(QShowEvent* /*event*/) {
    if (isStale_) rebuild();
}

void ConfigPage::rebuild() {
    isStale_ = !isVisible();
    if (isStale_ || !document_) return;
    const auto build = [document = document_, search = search_->text().trimmed()](Job& /*job*/) {
        const RunFacts& facts = document->info().facts;
        std::vector<std::unique_ptr<QTreeWidgetItem>> items;
        items.push_back(itemOfJson(tr("The model's config.json"), facts.modelConfigJson, search));
        if (!facts.isStateDict)
            items.push_back(itemOfJson(tr("DeepSpeed's config"), facts.configJson, search));
        items.push_back(itemOfJson(tr("The trainer's state"), facts.clientStateJson, search));
        return items;
    };
    builder_.run(build, [this](auto items) {
        tree_->clear();
        QFont bold = font();
        bold.setBold(true);
        for (std::unique_ptr<QTreeWidgetItem>& item : items) {
            item->setFont(0, bold);
            tree_->addTopLevelItem(item.release());
        }
        tree_->expandAll();
    });
}

}  // namespace lens::ui
