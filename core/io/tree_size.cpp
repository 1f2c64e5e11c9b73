#include "core/io/tree_size.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/io/folder.h"

namespace lens {
namespace {

constexpr int kDeepestInTree = 6;  // links may go round in a circle

void addToTree(const fs::path& path, int depth, bool isLinked, TreeSize& size) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) return;
    if (S_ISLNK(status.st_mode)) {
        isLinked = true;
        if (::stat(path.c_str(), &status) != 0) return;
    }
    if (S_ISDIR(status.st_mode)) {
        try {
            for (const std::string& name : listFolder(path)) {
                if (depth < kDeepestInTree) addToTree(path / name, depth + 1, isLinked, size);
            }
        } catch (const Error&) {
            size.stamp = digestOf(path.native(), size.stamp);  // so that it changes once the folder opens
        }
        if (depth == 0 && size.files == 0) size.modifiedAt = status.st_mtim.tv_sec;
        return;
    }
    ++size.files;
    size.bytes += status.st_size;
    if (!isLinked && status.st_nlink == 1) size.ownBytes += status.st_size;
    size.modifiedAt = std::max<int64_t>(size.modifiedAt, status.st_mtim.tv_sec);
    size.stamp = digestOf(fmt::format("{} {} {} {}", path.native(), status.st_size, status.st_ctim.tv_sec,
                                      status.st_ctim.tv_nsec),
                          size.stamp);
}

}  // namespace

TreeSize TreeSize::of(const fs::path& root) {
    TreeSize size{.stamp = digestOf(root.native())};
    addToTree(root, 0, /*isLinked=*/false, size);
    return size;
}

}  // namespace lens
