#include "app/cli/history_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/base/text.h"

namespace lens::cli {
namespace {

using Row = std::vector<std::string>;

/// The first row has the headings. Columns from `firstNumber` up to `endOfNumbers` are aligned to the right.
void printTable(Console& console, const std::vector<Row>& rows, size_t firstNumber, size_t endOfNumbers) {
    std::vector<size_t> widths(rows[0].size());
    for (const Row& row : rows) {
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    console.print("");
    for (const Row& row : rows) {
        std::string line;
        for (size_t column = 0; column < row.size(); ++column) {
            const bool isNumber = column >= firstNumber && column < endOfNumbers;
            line += isNumber ? fmt::format("{:>{}}  ", row[column], widths[column])
                             : fmt::format("{:<{}}  ", row[column], widths[column]);
        }
        console.print(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

std::string figureOrDash(std::optional<double> value) {
    if (!value) return "-";
    return std::isnan(*value) ? "NaN" : fmt::format("{:.4g}", *value);
}

Row rowOfStep(const History& history, size_t place) {
    const RunStep& step = history.run.steps[place];
    const StepTrace& trace = *history.steps[place];
    const auto ifRead = [&trace](int64_t bytes) {
        return trace.basis == StepTrace::Basis::Gap ? "-" : formatBytes(bytes);
    };
    const std::vector<KnownExport> exports = history.exportsOf(place);
    return {step.name,
            formatDate(step.savedAt),
            figureOrDash(step.loss),
            ifRead(trace.weightBytes),
            ifRead(trace.optimizerBytes),
            formatBytes(step.bytes),
            history.healthOf(place),
            exports.empty() ? "none found"
                            : fmt::format("{} ({})", exports[0].folder.string(), describeExport(exports[0]))};
}

void printLargestChanges(Console& console, const History& history) {
    std::vector<size_t> all(history.tensors.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<Row> rows{{"step", "largest change", "its norm", "tensor"}};
    for (size_t place = 0; place < history.steps.size(); ++place) {
        const std::optional<size_t> tensor = history.mostChanged(place, all);
        if (!tensor) continue;
        const TensorTrace trace = history.steps[place]->of(*tensor);
        const bool isFinite = std::isfinite(trace.norm);
        rows.push_back({history.run.steps[place].name, isFinite ? figureOrDash(trace.change) : "-",
                        isFinite ? figureOrDash(trace.norm) : "NaN or Inf", history.tensors[*tensor].name});
    }
    if (rows.size() > 1) printTable(console, rows, 1, 3);
}

/// A fault that lasts is told once, with the first step that has it.
void addFaultsOfHealth(const History& history, Findings& findings) {
    std::set<std::pair<Code, std::string>> told;
    for (size_t place = 0; place < history.steps.size(); ++place) {
        for (Finding finding : history.steps[place]->health) {
            bool isNew = false;
            for (const std::string& name : finding.tensors)
                isNew = told.emplace(finding.code, name).second || isNew;
            if (!isNew || finding.severity == Severity::Note) continue;
            finding.message = fmt::format("First in {}: {}", history.run.steps[place].name, finding.message);
            findings.push_back(std::move(finding));
        }
    }
}

}  // namespace

void printHistory(Console& console, const History& history) {
    console.print(history.run.location.folder.native());
    console.print(separatedBy(history.totals(), " · "));
    std::vector<Row> rows{{"step", "saved", "loss", "weights", "optimizer", "on disk", "health", "export"}};
    for (size_t place = 0; place < history.steps.size(); ++place) rows.push_back(rowOfStep(history, place));
    printTable(console, rows, 2, 6);
    printLargestChanges(console, history);

    Findings findings;
    for (const RunFinding& found : history.findings) findings.push_back(found.finding);
    addFaultsOfHealth(history, findings);
    console.print("");
    console.print(fmt::format("Findings: {}", summarize(findings)));
    for (const Finding& finding : findings) console.print(finding);
    console.print("Before you delete a step, run `check` on what is to stay.");
}

}  // namespace lens::cli
