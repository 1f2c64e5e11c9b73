#include "core/base/finding.h"

#include <algorithm>
#include <sstream>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {

Finding::Finding(Code kind, std::string text, fs::path inFile, std::vector<std::string> onTensors)
    : code(kind),
      severity(infoOf(kind).usual.severity),
      blocksExport(infoOf(kind).usual.blocksExport),
      message(std::move(text)),
      file(std::move(inFile)),
      tensors(std::move(onTensors)) {
    if (const auto remedy = infoOf(kind).remedy) remedies.push_back(*remedy);
}

Finding Finding::asWarning() const {
    Finding warning = *this;
    warning.severity = Severity::Warning;
    warning.blocksExport = false;
    return warning;
}

Finding Finding::asNote() const {
    Finding note = asWarning();
    note.severity = Severity::Note;
    return note;
}

Finding Finding::withRemedy(Remedy remedy) const {
    Finding helped = *this;
    if (!offers(remedy)) helped.remedies.push_back(remedy);
    return helped;
}

bool Finding::offers(Remedy remedy) const {
    return std::ranges::count(remedies, remedy) > 0;
}

Finding Finding::withLines(std::string_view text) const {
    Finding longer = *this;
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) longer.details.push_back(line);
    return longer;
}

std::string Finding::describe(const std::function<std::string(Remedy)>& wordsFor) const {
    std::vector<std::string> lines{message};
    lines.insert(lines.end(), details.begin(), details.end());
    for (const Remedy remedy : remedies) {
        if (std::string words = wordsFor(remedy); !words.empty()) lines.push_back(std::move(words));
    }
    std::ranges::transform(lines, lines.begin(), printable);
    return separatedBy(lines, "\n");
}

int64_t countOf(const Findings& findings, Severity severity) {
    return std::ranges::count(findings, severity, &Finding::severity);
}

bool holds(const Findings& findings, Code code) {
    return std::ranges::count(findings, code, &Finding::code) > 0;
}

const Finding* damageOfFile(const Findings& findings, const fs::path& file) {
    const auto found = std::ranges::find_if(findings, [&file](const Finding& finding) {
        const bool isDamage = finding.severity == Severity::Error || finding.code == Code::DamagedFile;
        return isDamage && finding.file.native() == file.native();
    });
    return found != findings.end() ? &*found : nullptr;
}

void append(Findings& findings, const Findings& more) {
    findings.insert(findings.end(), more.begin(), more.end());
}

void sortWorstFirst(Findings& findings) {
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
}

std::string summarize(const Findings& findings) {
    std::vector<std::string> counts;
    for (const Severity severity : {Severity::Error, Severity::Warning}) {
        const int64_t count = countOf(findings, severity);
        if (count > 0) counts.push_back(plural(count, nameOf(severity)));
    }
    return counts.empty() ? "no problems" : separatedBy(counts, ", ");
}

void refuseFor(Finding finding) {
    if (!finding.tensors.empty()) {
        finding.details.insert(finding.details.begin(),
                               fmt::format("It affects {}.", listNames(finding.tensors)));
    }
    throw Error(std::move(finding));
}

void refuseIncomplete(const Findings& findings, bool allowDamage) {
    for (const Finding& finding : findings) {
        if (finding.blocksExport && !(allowDamage && finding.offers(Remedy::AllowDamage))) refuseFor(finding);
    }
}

}  // namespace lens
