#include "core/base/finding.h"

#include <algorithm>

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

Finding Finding::withRemedy(Remedy remedy) const {
    Finding helped = *this;
    if (!offers(remedy)) helped.remedies.push_back(remedy);
    return helped;
}

bool Finding::offers(Remedy remedy) const {
    return std::ranges::count(remedies, remedy) > 0;
}

std::string Finding::describe(const std::function<std::string(Remedy)>& wordsFor) const {
    std::vector<std::string> lines{message};
    for (const Remedy remedy : remedies) lines.push_back(wordsFor(remedy));
    std::erase(lines, "");
    return separatedBy(lines, "\n");
}

int64_t countOf(const Findings& findings, Severity severity) {
    return std::ranges::count(findings, severity, &Finding::severity);
}

bool holds(const Findings& findings, Code code) {
    return std::ranges::count(findings, code, &Finding::code) > 0;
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

void refuseIncomplete(const Findings& findings) {
    const auto blocking = std::ranges::find_if(findings, &Finding::blocksExport);
    if (blocking == findings.end()) return;
    Finding refusal = *blocking;
    if (!refusal.tensors.empty())
        refusal.message += fmt::format("\nIt affects {}.", listNames(refusal.tensors));
    throw Error(std::move(refusal));
}

}  // namespace lens
