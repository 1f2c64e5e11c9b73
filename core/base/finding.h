#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lens {

enum class Severity { Note, Warning, Error };

/// Something worth telling the user that does not stop the checkpoint from being shown.
struct Finding {
    Severity severity = Severity::Note;
    std::string code;  // stable, for scripts
    std::string message;
    std::filesystem::path file;
    std::vector<std::string> tensors;
    bool blocksExport = false;  // the list of tensors itself may be incomplete
};

using Findings = std::vector<Finding>;

constexpr std::string_view nameOf(Severity severity) {
    switch (severity) {
        case Severity::Note: return "note";
        case Severity::Warning: return "warning";
        case Severity::Error: return "error";
    }
    return {};
}

inline int64_t countOf(const Findings& findings, Severity severity) {
    return std::ranges::count(findings, severity, &Finding::severity);
}

inline void sortWorstFirst(Findings& findings) {
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
}

}  // namespace lens
