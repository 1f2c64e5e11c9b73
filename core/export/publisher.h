#pragma once

#include <functional>

#include "core/export/swap.h"

namespace lens {

/// Whether the folder may be a mix, which the next export puts right before it does anything else.
bool hasUnfinishedSwap(const fs::path& folder, const fs::path& staging);

/// Lets one process at a time swap files in a folder, even where their locks do not see each other.
class Publisher {
public:
    /// `staging` is inside `folder`. `process` is unique to this one, across nodes.
    Publisher(fs::path folder, fs::path staging, const std::string& process, Durability durability);

    /// Where files wait to be published.
    fs::path newFolder() const { return staging_ / "new"; }

    /// Calls `chooseRetired` once nobody else can change the folder. On failure the folder is as it was.
    void publish(const Swap::Journal& journal,
                 const std::function<std::vector<std::string>()>& chooseRetired) const;

    /// Undoes interrupted swaps. Returns true if there was one that had got far enough to count.
    bool recover() const;

    /// Until it is false, the staging folder may hold the only copy of the old files.
    bool isInDoubt() const;

    /// Whether another process is swapping in that entry of the staging folder, or was when it was killed.
    bool isAnothersRoom(const std::string& name) const;

private:
    std::vector<std::string> otherRooms() const;
    void leaveRoom() const;
    [[noreturn]] void throwOtherExport() const;

    fs::path folder_;
    fs::path staging_;
    fs::path room_;
    Swap swap_;
    Swap firstVersionSwap_;  // which had the staging folder itself as its room
};

}  // namespace lens
