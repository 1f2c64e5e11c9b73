#include "ui/export/plan_notice.h"

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/report.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString wordingOf(const Finding& finding, std::vector<Remedy> onButtons) {
    onButtons.push_back(Remedy::ChooseModel);  // without a button, there is no other model to choose
    return messageWithControls(finding, onButtons);
}

}  // namespace

void PlanNotice::showFindings(const ExportPreview& preview, const Findings& discoveries) {
    constexpr qsizetype kMostShown = 100;  // a damaged run may have one for each rank
    const std::vector<Remedy> onButtons = withShortcuts(preview.findings);
    QStringList warnings;
    QStringList notes;
    if (!preview.replaced.empty())
        warnings << tr("This replaces %1.").arg(toQt(listNames(preview.replaced, 3)));
    if (!discoveries.empty()) warnings << mentionOf(discoveries);
    const auto listFor = [&](const Finding& finding) -> QStringList& {
        return finding.severity == Severity::Note ? notes : warnings;
    };
    for (const Finding& finding : preview.findings)
        listFor(finding) << wordingOf(finding, onButtons).replace('\n', ' ');
    for (const Finding& caveat : preview.contents.caveats)
        listFor(caveat) << wordingOf(caveat, onButtons);  // its Python keeps a line of its own
    QStringList lines = warnings + notes;
    if (lines.empty()) return hide();
    if (lines.size() > kMostShown + 1) {
        const QString rest = tr("And %1 more.").arg(lines.size() - kMostShown);
        lines = lines.first(kMostShown) << rest;
    }
    present(warnings.empty() ? Tone::Note : Tone::Warning,
            warnings.empty() ? tr("Good to know") : tr("Before you export"), lines.join('\n'));
    addShortcuts(onButtons);
}

void PlanNotice::showFault(const Finding& fault) {
    const std::vector<Remedy> onButtons = withShortcuts({fault});
    const auto first = onButtons.empty() ? std::nullopt : form_.shortcutTo(onButtons.front());
    // What the user has yet to answer is no error of theirs.
    const bool isQuestion = first && !first->question.isEmpty();
    present(isQuestion ? Tone::Warning : Tone::Error, isQuestion ? first->question : tr("Cannot export"),
            wordingOf(fault, onButtons));
    addShortcuts(onButtons);
}

std::vector<Remedy> PlanNotice::withShortcuts(const Findings& findings) const {
    std::vector<Remedy> remedies;
    for (const Finding& finding : findings) {
        for (const Remedy remedy : finding.remedies) {
            if (form_.shortcutTo(remedy) && std::ranges::count(remedies, remedy) == 0)
                remedies.push_back(remedy);
        }
    }
    return remedies;
}

void PlanNotice::addShortcuts(const std::vector<Remedy>& remedies) {
    for (const Remedy remedy : remedies) {
        if (const auto shortcut = form_.shortcutTo(remedy))
            addButton(shortcut->title, shortcut->follow)->setAutoDefault(false);
    }
}

}  // namespace lens::ui
