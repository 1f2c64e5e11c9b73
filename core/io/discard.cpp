#include "core/io/discard.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "core/base/limits.h"
#include "core/io/folder.h"
#include "core/io/input_file.h"

namespace lens {
namespace {

/// Only ext4: a network file system would keep a stand-in for a removed file that is still open.
bool isSlowToFree(const fs::path& path) {
    const auto identity = FileIdentity::of(path);
    struct statfs disk {};
    return identity && identity->bytes > 64 * limits::kMiB && ::statfs(path.c_str(), &disk) == 0 &&
           disk.f_type == EXT4_SUPER_MAGIC;
}

/// Leaves the last reference to an orphan that ends once ours is closed. A thread would not do, as a
/// program's exit waits for it. If any step fails, the file is simply closed here.
void closeElsewhere(Descriptor file) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    const Descriptor readEnd(ends[0]);
    const Descriptor writeEnd(ends[1]);
    const pid_t child = ::_Fork();
    if (child == 0) {
        // It must hold nothing else: not our locks, nor the pipes that a caller reads to their end.
        const bool holdsOnlyThese =
            ::dup2(file.get(), 0) == 0 && ::dup2(readEnd.get(), 1) == 1 && ::close_range(2, ~0U, 0) == 0;
        char nothing = 0;
        ::_exit(holdsOnlyThese && ::_Fork() == 0 ? static_cast<int>(::read(1, &nothing, 1)) : 0);
    }
    if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
    file = {};
}

}  // namespace

void discardFilesIn(const fs::path& folder) {
    for (const std::string& name : listFolder(folder)) {
        Descriptor file = isSlowToFree(folder / name) ? Descriptor::open(folder / name, O_RDONLY | O_NOFOLLOW)
                                                      : Descriptor();
        removeTree(folder / name);
        if (file) closeElsewhere(std::move(file));
    }
}

}  // namespace lens
