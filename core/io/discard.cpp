#include "core/io/discard.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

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

}  // namespace

void discardFilesIn(const fs::path& folder, const Host& host) {
    for (const std::string& name : listFolder(folder)) {
        const fs::path path = folder / name;
        Descriptor file;
        if (host.closeElsewhere && isSlowToFree(path)) file = Descriptor::open(path, O_RDONLY | O_NOFOLLOW);
        removeTree(path);
        if (file) host.closeElsewhere(file.release());
    }
}

}  // namespace lens
