// Nobody can tell a killed export from a slow one on another node, so recovery must be safe for both. Each
// process swaps in a room of its own, a subfolder that every one of its moves leads into or out of. Whoever
// recovers renames that room first. From then on, no move of its former owner can succeed.

#include "core/export/publisher.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/io/folder.h"

namespace lens {
namespace {

constexpr std::string_view kRoomPrefix = "swap-";

}  // namespace

bool hasUnfinishedSwap(const fs::path& folder, const fs::path& staging) {
    return std::ranges::any_of(listFolder(staging), [&](const std::string& name) {
        return name.starts_with(kRoomPrefix) && Swap(folder, staging / name, Durability::Cached).isInDoubt();
    });
}

Publisher::Publisher(fs::path folder, fs::path staging, const std::string& process, Durability durability)
    : folder_(std::move(folder)),
      staging_(std::move(staging)),
      room_(staging_ / fmt::format("{}{}", kRoomPrefix, process)),
      swap_(folder_, room_, durability),
      firstVersionSwap_(folder_, staging_, durability) {}

void Publisher::publish(const Swap::Journal& journal,
                        const std::function<std::vector<std::string>()>& chooseRetired) const {
    makeFolder(room_);
    try {
        // Of two that come at once, at least one sees the other's room.
        if (!otherRooms().empty()) throwOtherExport();
        std::vector<std::string> retired = chooseRetired();
        makeFolder(swap_.newFolder());
        for (const std::string& name : journal.installed) {
            const std::string staged = stagedName(name, journal.tag);
            movePath(newFolder() / staged, swap_.newFolder() / staged);
        }
        swap_.run(journal, std::move(retired));
    } catch (const std::exception&) {
        if (!nameExists(room_)) throwOtherExport();
        if (!swap_.isInDoubt()) leaveRoom();
        throw;
    }
}

bool Publisher::recover() const {
    bool wasPublished = firstVersionSwap_.recover();
    for (const std::string& name : otherRooms()) {
        if (fs::is_symlink(staging_ / name)) {
            removeTree(staging_ / name);
            continue;
        }
        movePath(staging_ / name, room_);
        if (swap_.recover()) wasPublished = true;
        leaveRoom();
    }
    return wasPublished;
}

/// Shards that were not published may be kept for another try.
void Publisher::leaveRoom() const {
    if (isFolder(newFolder())) {
        for (const std::string& name : listFolder(swap_.newFolder()))
            movePath(swap_.newFolder() / name, newFolder() / name);
    }
    removeTree(room_);
}

bool Publisher::isInDoubt() const {
    return swap_.isInDoubt() || firstVersionSwap_.isInDoubt() || !otherRooms().empty();
}

bool Publisher::isAnothersRoom(const std::string& name) const {
    return name.starts_with(kRoomPrefix) && name != room_.filename();
}

std::vector<std::string> Publisher::otherRooms() const {
    std::vector<std::string> names = listFolder(staging_);
    std::erase_if(names, [this](const std::string& name) { return !isAnothersRoom(name); });
    return names;
}

void Publisher::throwOtherExport() const {
    throw Error(Code::OtherExport,
                "Another export is publishing to {}, or was killed while it did. Run this one again, alone.",
                folder_.string())
        .inFile(folder_);
}

}  // namespace lens
