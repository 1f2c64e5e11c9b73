#include "ui/pages/findings_page.h"

#include <QMenu>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

FindingsPage::FindingsPage() : status_(plainLabel()) {
    status_->setObjectName("findingsStatus");
    check_->setObjectName("check");
    cards_->setWidgetResizable(true);
    cards_->setFrameShape(QFrame::NoFrame);
    auto* header = new QHBoxLayout;
    header->addWidget(status_, 1);
    header->addWidget(check_, 0, Qt::AlignTop);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(header);
    layout->addWidget(progress_);
    layout->addWidget(cards_, 1);

    connect(check_, &QPushButton::clicked, this, &FindingsPage::runCheck);
    connect(&checker_, &JobRunner::failed, this,
            [this](const Finding& fault) { status_->setText(messageWithControls(fault)); });
}

void FindingsPage::showDocument(DocumentPtr document) {
    checker_.abandon();
    document_ = std::move(document);
    showFindings(document_->info().findings, false);
}

void FindingsPage::addFindings(Findings findings) {
    if (isChecked_ || checker_.isBusy()) return;
    append(findings, document_->info().findings);
    sortWorstFirst(findings);
    showFindings(findings, false);
}

void FindingsPage::runCheck() {
    progress_->begin(tr("Checking"));
    checker_.run([document = document_](Job& job) { return document->service().check(document->id(), job); },
                 [this](const Findings& findings) { showFindings(findings, true); });
}

void FindingsPage::showFindings(const Findings& findings, bool isChecked) {
    constexpr size_t kMostCards = 60;
    isChecked_ = isChecked;
    progress_->hide();
    const QString unchecked = tr("Opening reads no weights. A check reads them all: checksums, NaN and Inf, "
                                 "masters against their 16-bit copies, and ties.");
    status_->setText(isChecked ? tr("Everything was read: %1.").arg(toQt(summarize(findings))) : unchecked);

    cards_->setWidget(new QWidget);
    auto* column = new QVBoxLayout(cards_->widget());
    cards_->widget()->setAutoFillBackground(false);
    cards_->viewport()->setAutoFillBackground(false);
    column->setContentsMargins(0, 4, 0, 0);
    const auto addCard = [&]() -> Notice& {
        auto* card = new Notice;
        column->addWidget(card);
        return *card;
    };
    if (countOf(findings, Severity::Note) == std::ssize(findings)) {
        addCard().present(Notice::Tone::Good, isChecked ? tr("The checkpoint is sound.")
                                                        : tr("All files are there, and they fit together."));
    }
    for (size_t i = 0; i < std::min(findings.size(), kMostCards); ++i) fillCard(addCard(), findings[i]);
    if (findings.size() > kMostCards) {
        addCard().present(Notice::Tone::Note, tr("%1 more").arg(findings.size() - kMostCards),
                          tr("shardlens-cli check lists them all."));
    }
    column->addStretch();
    emit findingsChanged(findings);
}

void FindingsPage::fillCard(Notice& card, const Finding& finding) {
    const QStringList severities{tr("Note"), tr("Warning"), tr("Error")};
    const QString kind = toQt(nameOf(finding.code)).replace('-', ' ');
    QString message = messageWithControls(finding, {Remedy::AddFolder, Remedy::ChooseRules});
    if (!finding.tensors.empty()) {
        message +=
            '\n' + toQt(plural(std::ssize(finding.tensors), "tensor") + ": " + listNames(finding.tensors));
    }
    card.present(Notice::toneOf(finding.severity),
                 severities[static_cast<int>(finding.severity)] + " · " + kind, message);

    if (finding.offers(Remedy::AddFolder)) card.addButton(tr("Add folder…"), [this] { emit folderWanted(); });
    if (finding.offers(Remedy::ChooseRules))
        card.addButton(tr("Choose rules…"), [this] { emit rulesWanted(); });
    if (std::ranges::count(document_->info().files, finding.file, &CheckpointFile::path) > 0) {
        card.addButton(tr("Show file"), [this, file = finding.file] { emit fileWanted(file); });
    }

    constexpr size_t kMostInMenu = 30;
    std::vector<std::string> listed;
    for (const std::string& name : finding.tensors) {
        if (listed.size() < kMostInMenu && document_->find(name) != nullptr) listed.push_back(name);
    }
    if (listed.empty()) return;
    QPushButton* show =
        card.addButton(tr("Show tensor"), [this, name = listed[0]] { emit tensorWanted(name); });
    if (listed.size() == 1) return;
    show->setMenu(new QMenu(show));
    for (const std::string& name : listed)
        show->menu()->addAction(toQt(name).replace('&', "&&"), this,
                                [this, name] { emit tensorWanted(name); });
}

}  // namespace lens::ui
