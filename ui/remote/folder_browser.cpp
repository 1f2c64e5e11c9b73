#include "ui/remote/folder_browser.h"

#include <QStyle>

#include "core/values/address.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

enum EntryKind { kFolderEntry = QListWidgetItem::UserType, kFileEntry };

/// Its name as bytes, which need not be UTF-8.
constexpr int kNameRole = Qt::UserRole;

}  // namespace

FolderBrowser::FolderBrowser(ServicePtr service) : service_(std::move(service)) {
    identify(field_, "remotePath", tr("Folder on the host"));
    identify(entries_, "remoteEntries", tr("What the folder holds"));
    up_->setObjectName("remoteUp");
    fault_->setObjectName("remoteFault");
    fault_->limitToLines(7);
    entries_->setUniformItemSizes(true);
    entries_->setSpacing(1);

    auto* top = new QHBoxLayout;
    top->addWidget(up_);
    top->addWidget(field_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(top);
    layout->addWidget(entries_, 1);
    layout->addWidget(progress_);
    layout->addWidget(fault_);

    connect(up_, &QPushButton::clicked, this, [this] {
        const Address here = Address::of(folder_);
        browse(Address{here.machine, here.path.parent_path()}.spelled());
    });
    connect(field_, &QLineEdit::textChanged, entries_, &QListWidget::clearSelection);
    connect(entries_, &QListWidget::itemDoubleClicked, this, [this](const QListWidgetItem* entry) {
        if (entry->type() == kFolderEntry) return browse(pathOf(*entry));
        emit fileActivated();
    });
    connect(&lister_, &JobRunner::failed, this, [this](const Finding& fault) {
        fault_->present(Notice::Tone::Error,
                        isOfConnection(fault.code) ? tr("No connection") : tr("Cannot go there"),
                        messageWithControls(fault, {Remedy::Reconnect, Remedy::ChoosePrefix}));
    });
}

void FolderBrowser::browse(const fs::path& address) {
    fault_->hide();
    progress_->begin(tr("Listing"));
    lister_.run([service = service_, address](Job& job) { return service->listFolder(address, job); },
                [this](const FolderListing& listing) { showListing(listing); });
}

void FolderBrowser::clear(const QString& reason) {
    lister_.abandon();
    folder_.clear();
    field_->clear();
    field_->setPlaceholderText(reason);
    entries_->clear();
    for (QWidget* control : std::initializer_list<QWidget*>{up_, field_, entries_})
        control->setEnabled(false);
    progress_->hide();
    fault_->hide();
    emit changed();
}

void FolderBrowser::showListing(const FolderListing& listing) {
    progress_->hide();
    folder_ = listing.folder;
    const fs::path there = Address::of(folder_).path;
    field_->setText(fromPath(there));
    field_->setPlaceholderText({});
    field_->setEnabled(true);
    up_->setEnabled(there.has_relative_path());

    entries_->clear();
    const auto add = [this](const std::vector<std::string>& names, EntryKind kind,
                            QStyle::StandardPixmap picture) {
        const QIcon icon = style()->standardIcon(picture);
        for (const std::string& name : names) {
            auto* entry = new QListWidgetItem(icon, fromPath(name), entries_, kind);
            entry->setData(kNameRole, QByteArray::fromStdString(name));
        }
    };
    add(listing.folders, kFolderEntry, QStyle::SP_DirIcon);
    add(listing.files, kFileEntry, QStyle::SP_FileIcon);
    entries_->setEnabled(true);
    entries_->setFocus();
    emit changed();
}

fs::path FolderBrowser::pathOf(const QListWidgetItem& entry) const {
    return folder_ / entry.data(kNameRole).toByteArray().toStdString();
}

fs::path FolderBrowser::typed() const {
    const Address here = Address::of(folder_);
    const QString text = field_->text();
    if (text == fromPath(here.path) || text.isEmpty()) return folder_;
    const bool isFromHome = text == "~" || text.startsWith("~/");
    return Address{here.machine, isFromHome ? toPath('/' + text) : here.path / toPath(text)}.spelled();
}

fs::path FolderBrowser::chosen() const {
    if (folder_.empty()) return {};
    const QList<QListWidgetItem*> selected = entries_->selectedItems();
    return selected.isEmpty() ? typed() : pathOf(*selected[0]);
}

bool FolderBrowser::followReturn() {
    const QList<QListWidgetItem*> selected = entries_->selectedItems();
    const QWidget* focus = window()->focusWidget();
    const bool isOnFolder = focus == entries_ && !selected.isEmpty() && selected[0]->type() == kFolderEntry;
    if (!isOnFolder && (focus != field_ || typed() == folder_)) return false;
    browse(chosen());
    return true;
}

}  // namespace lens::ui
