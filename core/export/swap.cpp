#include "core/export/swap.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/universal_layout.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

/// The tag and the names, with a zero byte between them. Version 1 had no tag, and slashes between the names.
std::string textOfJournal(const Swap::Journal& journal) {
    const std::string separator(1, '\0');
    return journal.tag + separator + separatedBy(journal.installed, separator);
}

/// Entry files go first, the least preferred before the rest, so that removing one never uncovers another. A
/// universal checkpoint may be loaded by its tag, and of its files only the settings are sure to be missed.
void sortForRetiring(std::vector<std::string>& names) {
    std::ranges::stable_sort(names, {}, [](const std::string& name) -> ptrdiff_t {
        if (name == kLatestUniversalFile || name.ends_with(kUniversalSettingsFile)) return 0;
        const auto* entry = std::ranges::find(kEntryFiles, name);
        return entry == kEntryFiles.end() ? 1 : kEntryFiles.begin() - entry;
    });
}

/// All that lie on the way to those names, each before those inside it.
std::set<fs::path> subfoldersOf(const std::vector<std::string>& names) {
    std::set<fs::path> subfolders;
    for (const fs::path name : names) {
        for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path())
            subfolders.insert(above);
    }
    return subfolders;
}

void moveInto(const fs::path& from, const fs::path& folder, const std::string& name) {
    for (const fs::path& subfolder : subfoldersOf({name})) makeFolder(folder / subfolder);
    // Only the names in subfolders come from a checkpoint.
    if (!isPlainName(name) && nameExists(folder / name)) {
        throw Error(
            Code::BadDestination,
            "{} exists already. The disk may take two names for one, as those do that ignore case; choose "
            "another.",
            (folder / name).string());
    }
    movePath(from, folder / name);
}

void removeEmptiedSubfolders(const fs::path& folder, const std::vector<std::string>& names) {
    const std::set<fs::path> subfolders = subfoldersOf(names);
    for (auto inner = subfolders.rbegin(); inner != subfolders.rend(); ++inner)
        removeFolderIfEmpty(folder / *inner);
}

}  // namespace

std::string stagedName(const std::string& name, const std::string& tag) {
    constexpr size_t kRoomForTheName = 200;
    if (tag.empty()) return name;  // as version 1 had it
    return fmt::format("{}.{:016x}", fs::path(name).filename().string().substr(0, kRoomForTheName),
                       digestOf(name, digestOf(tag)));
}

Swap::Swap(fs::path folder, const fs::path& room, Durability durability)
    : folder_(std::move(folder)),
      new_(room / "new"),
      old_(room / "old"),
      journal_(room / "journal"),
      durability_(durability) {}

void Swap::run(const Journal& journal, std::vector<std::string> retired) const {
    sortForRetiring(retired);
    makeFolder(old_);
    flush(new_);
    const fs::path draft = fs::path(journal_) += ".draft";
    writeWholeFile(draft, textOfJournal(journal), durability_);
    movePath(draft, journal_);
    try {
        moveAll(journal, retired);
        removeTree(journal_);
    } catch (const Error& error) {
        try {
            undo(journal);
        } catch (const Error&) {
            throw Error(error.code(),
                        "{} The earlier files are safe in {}; the next export to this folder puts them back.",
                        error.what(), old_.string());
        }
        throw;
    }
    removeEmptiedSubfolders(folder_, retired);
}

void Swap::moveAll(const Journal& journal, const std::vector<std::string>& retired) const {
    flush(journal_.parent_path());
    flush(journal_.parent_path().parent_path());
    for (const std::string& name : retired) moveInto(folder_ / name, old_, name);
    removeEmptiedSubfolders(folder_, retired);
    if (!retired.empty()) flush(folder_);
    for (const std::string& name : journal.installed) {
        if (name == journal.installed.back() && journal.installed.size() > 1) {
            for (const fs::path& subfolder : subfoldersOf(journal.installed)) flush(folder_ / subfolder);
            flush(folder_);
        }
        moveInto(new_ / stagedName(name, journal.tag), folder_, name);
    }
    flush(folder_);
}

Swap::Journal Swap::readJournal() const {
    const std::string text = readWholeFile(journal_);
    const bool hasTag = text.find('\0') != std::string::npos;
    std::istringstream fields(text);
    Journal journal;
    if (hasTag) std::getline(fields, journal.tag, '\0');
    for (std::string name; std::getline(fields, name, hasTag ? '\0' : '/');)
        journal.installed.push_back(name);
    if (journal.installed.empty() || !std::ranges::all_of(journal.installed, isNameBelowFolder)) {
        throw Error(
            Code::BadDestination,
            "{} is corrupt. Look for your earlier files in {}, then remove the folder that holds both.",
            journal_.string(), old_.string());
    }
    return journal;
}

bool Swap::recover() const {
    bool wasPublished = false;
    if (isInDoubt()) {
        const Journal journal = readJournal();
        wasPublished = !nameExists(new_ / stagedName(journal.installed.back(), journal.tag));
        if (!wasPublished) undo(journal);
        removeTree(journal_);
    }
    removeTree(old_);
    return wasPublished;
}

bool Swap::isInDoubt() const {
    return nameExists(journal_);
}

void Swap::undo(const Journal& journal) const {
    for (auto name = journal.installed.rbegin(); name != journal.installed.rend(); ++name) {
        const fs::path staged = new_ / stagedName(*name, journal.tag);
        if (!nameExists(staged) && nameExists(folder_ / *name)) movePath(folder_ / *name, staged);
    }
    removeEmptiedSubfolders(folder_, journal.installed);

    std::vector<std::string> retired = listFilesBelow(old_);
    sortForRetiring(retired);
    for (auto name = retired.rbegin(); name != retired.rend(); ++name) moveInto(old_ / *name, folder_, *name);
    flush(folder_);
    removeTree(journal_);
}

void Swap::flush(const fs::path& folder) const {
    if (durability_ == Durability::Flushed) flushFolder(folder);
}

}  // namespace lens
