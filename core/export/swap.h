#pragma once

#include <string>
#include <vector>

#include "core/io/output_file.h"

namespace lens {

/// What a file of an export is called until it is published. The tag stands for the export, so that none can
/// take another's file for its own, even where their locks do not see each other.
std::string stagedName(const std::string& name, const std::string& tag);

/// Replaces one set of files in a folder with another, so that a loader sees the old set, the new one, or
/// nothing. A journal lets the next run finish or undo what a kill interrupted. Names may lead into
/// subfolders.
class Swap {
public:
    struct Journal {
        std::string tag;
        std::vector<std::string> installed;  // ends with the file that a loader opens first
    };

    /// `room` is inside `folder`, and the new files are in its subfolder "new".
    Swap(fs::path folder, const fs::path& room, Durability durability);

    const fs::path& newFolder() const { return new_; }

    /// On failure the folder is as it was.
    void run(const Journal& journal, std::vector<std::string> retired) const;

    /// Undoes an interrupted swap. Returns true if there was one that had got far enough to count.
    bool recover() const;

    /// Until it is false, the room may hold the only copy of the old files.
    bool isInDoubt() const;

private:
    void moveAll(const Journal& journal, const std::vector<std::string>& retired) const;
    void undo(const Journal& journal) const;
    Journal readJournal() const;
    void flush(const fs::path& folder) const;

    fs::path folder_;
    fs::path new_;
    fs::path old_;
    fs::path journal_;
    Durability durability_;
};

}  // namespace lens
