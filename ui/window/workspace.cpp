#include "ui/window/workspace.h"

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/pages/compare_page.h"
#include "ui/pages/config_page.h"
#include "ui/pages/findings_page.h"
#include "ui/pages/shared_page.h"
#include "ui/pages/tensor_page.h"
#include "ui/pages/tree_panel.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

QIcon dotIcon(const QColor& color) {
    QPixmap dot(48, 48);
    dot.fill(Qt::transparent);
    QPainter painter(&dot);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawEllipse(dot.rect().adjusted(9, 9, -9, -9));
    painter.end();
    return dot;
}

}  // namespace

Workspace::Workspace()
    : summary_(plainLabel()),
      health_(new QPushButton),
      tree_(new TreePanel),
      tensor_(new TensorPage),
      shared_(new SharedPage),
      findings_(new FindingsPage),
      config_(new ConfigPage),
      compare_(new ComparePage) {
    summary_->setObjectName("summary");
    health_->setObjectName("health");
    health_->setFlat(true);
    pages_->setObjectName("pages");
    pages_->setDocumentMode(true);
    pages_->addTab(tensor_, tr("Tensor"));
    pages_->addTab(shared_, tr("Shared weights"));
    pages_->addTab(findings_, tr("Findings"));
    pages_->addTab(config_, tr("Config"));
    pages_->addTab(compare_, tr("Compare"));
    splitter_->addWidget(tree_);
    splitter_->addWidget(pages_);
    splitter_->setChildrenCollapsible(false);
    splitter_->setHandleWidth(8);
    splitter_->setSizes({4750, 5250});

    auto* header = new QHBoxLayout;
    header->addWidget(summary_, 1);
    header->addWidget(health_);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(header);
    layout->addWidget(splitter_, 1);

    connect(tree_, &TreePanel::tensorChosen, this,
            [this](const TensorInfo* tensor) { tensor_->showTensor(document_, tensor); });
    connect(tree_, &TreePanel::tensorActivated, this, [this] { pages_->setCurrentWidget(tensor_); });
    connect(health_, &QPushButton::clicked, this, [this] { pages_->setCurrentWidget(findings_); });
    connect(findings_, &FindingsPage::findingsChanged, this, &Workspace::showHealth);
    connect(shared_, &SharedPage::driftsFound, findings_, &FindingsPage::addFindings);
    connect(findings_, &FindingsPage::fileWanted, tree_, &TreePanel::revealFile);
    connect(findings_, &FindingsPage::tensorWanted, this, [this](const std::string& name) {
        tree_->revealTensor(name);
        pages_->setCurrentWidget(tensor_);
    });
}

void Workspace::showDocument(DocumentPtr document) {
    document_ = std::move(document);
    summary_->setText(toQt(separatedBy(document_->info().summary(), "  ·  ")));
    tensor_->showTensor(nullptr, nullptr);
    tree_->showDocument(document_);
    shared_->showDocument(document_);
    findings_->showDocument(document_);
    config_->showFacts(document_->info().facts);
    compare_->clear();
    if (pages_->currentWidget() == compare_) pages_->setCurrentWidget(tensor_);
    if (countOf(document_->info().findings, Severity::Error) > 0) pages_->setCurrentWidget(findings_);
    pages_->setTabVisible(pages_->indexOf(compare_), false);
}

void Workspace::compareWith(const fs::path& other) {
    pages_->setTabVisible(pages_->indexOf(compare_), true);
    pages_->setCurrentWidget(compare_);
    compare_->compare(document_->checkpoint(), other);
}

void Workspace::compareSelected() {
    tree_->askForSelection([this](const std::vector<const TensorInfo*>& selected) {
        if (selected.size() != 2) return;
        shared_->compare(*selected[0], *selected[1]);
        pages_->setCurrentWidget(shared_);
    });
}

void Workspace::runCheck() {
    pages_->setCurrentWidget(findings_);
    findings_->runCheck();
}

void Workspace::showHealth(const Findings& findings) {
    const Colors colors = Colors::current();
    const bool isSound = findings.empty() || findings[0].severity == Severity::Note;
    health_->setIcon(dotIcon(isSound ? colors.good : colors.of(findings[0].severity)));
    health_->setText(toQt(summarize(findings)));
}

}  // namespace lens::ui
