#include "ui/bridge/report.h"

#include <QObject>
#include <QRegularExpression>

#include "core/base/text.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

/// A name must not turn into emphasis, a link or HTML. An underscore within a word is harmless.
QString asMarkdown(std::string_view text) {
    static const QRegularExpression kMarkup(R"(([\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])))");
    return toQt(printable(text)).replace(kMarkup, R"(\\1)");
}

}  // namespace

QString verdictOf(const Readings& readings) {
    const QString found = toQt(summarize(readings.findings));
    if (readings.depth == Readings::Depth::Checked) return QObject::tr("checked: %1").arg(found);
    if (readings.depth == Readings::Depth::Read) return QObject::tr("weights read: %1").arg(found);
    const bool isQuiet = countOf(readings.findings, Severity::Note) == std::ssize(readings.findings);
    return isQuiet ? QObject::tr("weights not read yet") : QObject::tr("%1 so far").arg(found);
}

QString mentionOf(const Findings& discoveries) {
    std::vector<std::string> items;
    for (const Finding& finding : discoveries) {
        const std::string where =
            finding.tensors.empty() ? finding.file.filename().string() : listNames(finding.tensors, 1);
        items.push_back(wordFor(finding).toStdString() + (where.empty() ? "" : " in " + where));
    }
    return QObject::tr("Reading the checkpoint found %1: %2.")
        .arg(toQt(summarize(discoveries)), toQt(listNames(items, 4)));
}

QString reportOf(const Readings& readings) {
    const CheckpointInfo& info = readings.document->info();
    QStringList lines{"## " + asMarkdown(info.location.runName() + " / " + info.location.stepName()), "",
                      "- " + asMarkdown(info.location.path.native())};
    for (const std::string& phrase : info.summary()) lines << "- " + asMarkdown(phrase);
    lines << "" << QObject::tr("### Findings (%1)").arg(verdictOf(readings)) << "";
    for (const Finding& finding : readings.findings) {
        lines << QString("- **%1, %2:** %3")
                     .arg(toQt(nameOf(finding.severity)), wordFor(finding), asMarkdown(finding.message));
        for (const std::string& detail : finding.details) lines << "  - " + asMarkdown(detail);
        if (!finding.tensors.empty())
            lines << QObject::tr("  - Tensors: %1").arg(asMarkdown(listNames(finding.tensors, 20)));
    }
    return lines.join('\n').trimmed() + '\n';
}

}  // namespace lens::ui
