#include "core/export/swap.h"

#include <algorithm>
#include <sstream>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr char kJournalSeparator = '/';  // the one printable character that no file name has

/// Entry files go first, the least preferred before the rest, so that removing one never uncovers another.
void sortForRetiring(std::vector<std::string>& names) {
    std::ranges::stable_sort(names, {}, [](const std::string& name) {
        const auto* entry = std::ranges::find(kEntryFiles, name);
        return entry == kEntryFiles.end() ? 1 : kEntryFiles.begin() - entry;
    });
}

}  // namespace

Swap::Swap(fs::path folder, const fs::path& staging, Durability durability)
    : folder_(std::move(folder)),
      new_(staging / "new"),
      old_(staging / "old"),
      journal_(staging / "journal"),
      durability_(durability) {}

void Swap::run(const std::vector<std::string>& installed, std::vector<std::string> retired) const {
    sortForRetiring(retired);
    makeFolder(old_);
    flush(new_);
    const fs::path draft = fs::path(journal_) += ".draft";
    writeWholeFile(draft, separatedBy(installed, std::string(1, kJournalSeparator)), durability_);
    movePath(draft, journal_);
    try {
        flush(journal_.parent_path());
        for (const std::string& name : retired) movePath(folder_ / name, old_ / name);
        if (!retired.empty()) flush(folder_);
        for (const std::string& name : installed) {
            if (name == installed.back() && installed.size() > 1) flush(folder_);
            movePath(new_ / name, folder_ / name);
        }
        flush(folder_);
        removeTree(journal_);
    } catch (const Error& error) {
        try {
            undo(installed);
        } catch (const Error&) {
            throw Error(error.code(),
                        "{} The earlier files are safe in {}; the next export to this folder puts them back.",
                        error.what(), old_.string());
        }
        throw;
    }
}

bool Swap::recover() const {
    if (!isInDoubt()) return false;
    std::istringstream journal(readWholeFile(journal_));
    std::vector<std::string> installed;
    for (std::string name; std::getline(journal, name, kJournalSeparator);) installed.push_back(name);
    if (installed.empty() || !std::ranges::all_of(installed, isPlainName)) {
        throw Error(
            Code::BadDestination,
            "{} is corrupt. Look for your earlier files in {}, then remove the folder that holds both.",
            journal_.string(), old_.string());
    }
    if (nameExists(new_ / installed.back())) {
        undo(installed);
        return false;
    }
    removeTree(journal_);
    return true;
}

bool Swap::isInDoubt() const {
    return nameExists(journal_);
}

void Swap::undo(const std::vector<std::string>& installed) const {
    for (auto name = installed.rbegin(); name != installed.rend(); ++name) {
        if (!nameExists(new_ / *name) && nameExists(folder_ / *name)) movePath(folder_ / *name, new_ / *name);
    }
    std::vector<std::string> retired = listFolder(old_);
    sortForRetiring(retired);
    for (auto name = retired.rbegin(); name != retired.rend(); ++name)
        movePath(old_ / *name, folder_ / *name);
    flush(folder_);
    removeTree(journal_);
}

void Swap::flush(const fs::path& folder) const {
    if (durability_ == Durability::Flushed) flushFolder(folder);
}

}  // namespace lens
