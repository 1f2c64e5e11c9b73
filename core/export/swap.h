#pragma once

#include <string>
#include <vector>

#include "core/io/output_file.h"

namespace lens {

/// Replaces one set of files in a folder with another, so that a loader sees the old set, the new one, or
/// nothing. A journal lets the next run finish or undo what a kill interrupted.
class Swap {
public:
    /// `staging` is inside `folder`, and the new files are in its subfolder "new".
    Swap(fs::path folder, const fs::path& staging, Durability durability);

    const fs::path& newFolder() const { return new_; }

    /// `installed` ends with the file that a loader opens first. On failure the folder is as it was.
    void run(const std::vector<std::string>& installed, std::vector<std::string> retired) const;

    /// Undoes an interrupted swap. Returns true if there was one that had got far enough to count.
    bool recover() const;

    /// Until it is false, the staging folder may hold the only copy of the old files.
    bool isInDoubt() const;

private:
    void undo(const std::vector<std::string>& installed) const;
    void flush(const fs::path& folder) const;

    fs::path folder_;
    fs::path new_;
    fs::path old_;
    fs::path journal_;
    Durability durability_;
};

}  // namespace lens
