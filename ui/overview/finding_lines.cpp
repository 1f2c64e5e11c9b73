#include "ui/overview/finding_lines.h"

#include <QEvent>
#include <QGridLayout>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

FindingLines::FindingLines(size_t mostLines) : lines_(mostLines) {
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setVerticalSpacing(2);
    grid->setColumnStretch(1, 1);
    int row = 0;
    for (const Line& line : lines_) {
        line.text->setObjectName(QString("finding%1").arg(row));
        line.button->setObjectName(QString("showFinding%1").arg(row));
        grid->addWidget(line.dot, row, 0);
        grid->addWidget(line.text, row, 1);
        grid->addWidget(line.button, row++, 2);
        connect(line.button, &QPushButton::clicked, this, [this, &line] {
            if (line.tensor.empty()) {
                emit allFindingsWanted();
            } else {
                emit tensorWanted(line.tensor);
            }
        });
    }
}

void FindingLines::showFindings(const Findings& findings,
                                const std::function<bool(const std::string&)>& canShow) {
    const size_t grave = findings.size() - countOf(findings, Severity::Note);
    for (size_t i = 0; i < lines_.size(); ++i) {
        Line& line = lines_[i];
        for (QWidget* part : std::initializer_list<QWidget*>{line.dot, line.text, line.button})
            part->setVisible(i < grave);
        if (i >= grave) continue;
        const Finding& finding = findings[i];
        if (i + 1 == lines_.size() && grave > lines_.size()) {
            fill(line, finding.severity, tr("And %1 more.").arg(grave - i), {});
            continue;
        }
        // What is wrong with a file is mended on the page of findings.
        const bool isOfTensor =
            finding.file.empty() && !finding.tensors.empty() && canShow(finding.tensors[0]);
        QString text = toQt(finding.message);
        if (isOfTensor && !finding.message.starts_with(finding.tensors[0]))
            text.prepend(toQt(listNames(finding.tensors, 1)) + " · ");
        fill(line, finding.severity, text, isOfTensor ? finding.tensors[0] : "");
    }
    setHidden(grave == 0);
}

void FindingLines::fill(Line& line, Severity severity, const QString& text, std::string tensor) {
    line.tensor = std::move(tensor);
    line.severity = severity;
    line.dot->setPixmap(dotOf(Colors::current().of(severity)));
    line.text->setText(text.section(". ", 0, 0));
    line.text->setToolTip(asTooltip(QString(text).replace(". ", ".\n")));
    line.button->setText(line.tensor.empty() ? tr("Details") : tr("Show"));
    line.button->setAccessibleDescription(text);
}

void FindingLines::changeEvent(QEvent* event) {
    if (event->type() != QEvent::PaletteChange) return;
    for (const Line& line : lines_) line.dot->setPixmap(dotOf(Colors::current().of(line.severity)));
}

}  // namespace lens::ui
