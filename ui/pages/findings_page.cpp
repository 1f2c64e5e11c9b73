#include "ui/pages/findings_page.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/report.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

FindingsPage::FindingsPage(Examination& examination)
    : examination_(examination), status_(plainLabel()), progress_(new ProgressStrip(examination.checker())) {
    cards_->setAccessibleName(tr("Findings"));
    status_->setObjectName("findingsStatus");
    check_->setObjectName("check");
    cards_->setWidgetResizable(true);
    cards_->setFrameShape(QFrame::NoFrame);
    auto* header = new QHBoxLayout;
    header->addWidget(status_, 1);
    header->addWidget(copy_, 0, Qt::AlignTop);
    header->addWidget(check_, 0, Qt::AlignTop);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(header);
    layout->addWidget(progress_);
    layout->addWidget(cards_, 1);

    connect(check_, &QPushButton::clicked, &examination, &Examination::check);
    connect(copy_, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(reportOf(*examination_.readings())); });
    connect(&examination, &Examination::checkBegan, this, [this] { progress_->begin(tr("Checking")); });
    connect(&examination, &Examination::changed, this, &FindingsPage::showFindings);
    connect(&examination.checker(), &JobRunner::failed, this,
            [this](const Finding& fault) { status_->setText(messageWithControls(fault)); });
}

void FindingsPage::showEvent(QShowEvent* /*event*/) {
    showFindings();
}

void FindingsPage::showFindings() {
    constexpr size_t kMostCards = 60;
    if (!examination_.checker().isBusy()) progress_->hide();
    if (!isVisible() || shown_ == examination_.readings()) return;
    shown_ = examination_.readings();
    const Findings& findings = shown_->findings;
    const bool isChecked = shown_->depth == Readings::Depth::Checked;
    const QString ofCheck =
        tr("A check reads everything: checksums, the weights against their 16-bit copies, and ties.");
    const QString soFar = shown_->depth == Readings::Depth::Read ? tr("All weights were read.")
                                                                 : tr("The weights are not read yet.");
    status_->setText(isChecked ? tr("Everything was read: %1.").arg(toQt(summarize(findings)))
                               : soFar + ' ' + ofCheck);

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
        addCard().present(
            isChecked ? Notice::Tone::Good : Notice::Tone::Note,
            isChecked ? tr("The checkpoint is sound.") : tr("All files are there, and they fit together."));
    }
    for (size_t i = 0; i < std::min(findings.size(), kMostCards); ++i) fillCard(addCard(), findings[i]);
    if (findings.size() > kMostCards) {
        addCard().present(Notice::Tone::Note, tr("%1 more").arg(findings.size() - kMostCards),
                          tr("“Copy report” has them all."));
    }
    column->addStretch();
}

void FindingsPage::fillCard(Notice& card, const Finding& finding) {
    const QStringList severities{tr("Note"), tr("Warning"), tr("Error")};
    const QString kind = wordFor(finding);
    QString message = messageWithControls(finding, {Remedy::AddFolder, Remedy::ChooseRules});
    const bool namesItsTensor =
        finding.tensors.size() == 1 && finding.message.starts_with(finding.tensors[0]);
    if (!finding.tensors.empty() && !namesItsTensor) {
        message +=
            '\n' + toQt(plural(std::ssize(finding.tensors), "tensor") + ": " + listNames(finding.tensors));
    }
    card.present(Notice::toneOf(finding.severity),
                 severities[static_cast<int>(finding.severity)] + " · " + kind, message);

    if (finding.offers(Remedy::AddFolder)) card.addButton(tr("Add folder…"), [this] { emit folderWanted(); });
    if (finding.offers(Remedy::ChooseRules))
        card.addButton(tr("Choose rules…"), [this] { emit rulesWanted(); });
    const auto listsTheFile = [&finding](const std::vector<CheckpointFile>& files) {
        return std::ranges::count(files, finding.file, &CheckpointFile::path) > 0;
    };
    if (listsTheFile(shown_->document->info().files) || listsTheFile(shown_->document->info().absentFiles)) {
        card.addButton(tr("Show file"), [this, file = finding.file] { emit fileWanted(file); });
    }

    constexpr size_t kMostInMenu = 30;
    std::vector<std::string> listed;
    for (const std::string& name : finding.tensors) {
        if (listed.size() < kMostInMenu && shown_->document->find(name) != nullptr) listed.push_back(name);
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
