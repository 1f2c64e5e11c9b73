#include "core/io/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <limits>

#include "core/base/text.h"

namespace lens {

std::vector<std::string> listFolder(const fs::path& folder) {
    std::vector<std::string> names;
    const auto close = [](DIR* stream) { ::closedir(stream); };
    const std::unique_ptr<DIR, decltype(close)> stream(::opendir(folder.c_str()));
    if (!stream && (errno == ENOENT || errno == ENOTDIR)) return names;
    while (stream) {
        errno = 0;
        const dirent* entry = ::readdir(stream.get());
        if (entry == nullptr) break;
        if (isPlainName(entry->d_name)) names.emplace_back(entry->d_name);
    }
    if (errno != 0) throwSystemError("list", folder);
    std::ranges::sort(names);  // settles "01" against "1"
    std::ranges::stable_sort(names, naturalLess);
    return names;
}

std::vector<std::string> listFilesBelow(const fs::path& folder) {
    std::vector<std::string> names;
    for (const std::string& name : listFolder(folder)) {
        struct stat status {};
        if (::lstat((folder / name).c_str(), &status) != 0) throwSystemError("look at", folder / name);
        if (!S_ISDIR(status.st_mode)) {
            names.push_back(name);
            continue;
        }
        for (const std::string& inner : listFilesBelow(folder / name))
            names.push_back(fs::path(name) / inner);
    }
    return names;
}

bool isFolder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool isFile(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool nameExists(const fs::path& path) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) == 0) return true;
    if (errno != ENOENT && errno != ENOTDIR) throwSystemError("look at", path);
    return false;
}

bool isPlainName(std::string_view name) {
    return !name.empty() && name != "." && name != ".." &&
           name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

bool isNameBelowFolder(std::string_view name) {
    for (size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
        if (!isPlainName(name.substr(0, slash))) return false;
        name.remove_prefix(slash + 1);
    }
    return isPlainName(name);
}

fs::path tidyPath(const fs::path& path) {
    fs::path tidy;
    for (const fs::path& part : fs::absolute(path.empty() ? fs::path(".") : path)) {
        if (part == "..") {
            std::error_code ignored;
            tidy = (fs::is_symlink(tidy, ignored) ? fs::weakly_canonical(tidy, ignored) : tidy).parent_path();
        } else if (!part.empty() && part != ".") {
            tidy /= part;
        }
    }
    return tidy;
}

bool makeFolder(const fs::path& folder) {
    constexpr mode_t kAsUmaskAllows = 0777;
    if (::mkdir(folder.c_str(), kAsUmaskAllows) == 0) return true;
    if (errno != EEXIST) throwSystemError("create the folder", folder);
    return false;
}

void movePath(const fs::path& from, const fs::path& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0) throwSystemError("move", from);
}

void removeTree(const fs::path& path) {
    if (::unlink(path.c_str()) == 0 || errno == ENOENT) return;
    if (errno != EISDIR) throwSystemError("remove", path);
    for (const std::string& name : listFolder(path)) removeTree(path / name);
    if (::rmdir(path.c_str()) != 0) throwSystemError("remove", path);
}

void removeFolderIfEmpty(const fs::path& folder) noexcept {
    ::rmdir(folder.c_str());
}

void flushFolder(const fs::path& folder) {
    const Descriptor descriptor = Descriptor::open(folder, O_RDONLY | O_DIRECTORY);
    // Some network file systems cannot flush a folder, and say so with EINVAL.
    if (!descriptor || (::fsync(descriptor.get()) != 0 && errno != EINVAL)) throwSystemError("flush", folder);
}

int64_t freeBytesAt(const fs::path& path) {
    struct statvfs disk {};
    for (fs::path at = path; ::statvfs(at.c_str(), &disk) != 0; at = at.parent_path()) {
        if (errno != ENOENT || !at.has_relative_path()) throwSystemError("use", path);
    }
    // Object stores mounted through FUSE report no size at all.
    if (disk.f_blocks == 0) return std::numeric_limits<int64_t>::max();
    const long double bytes = static_cast<long double>(disk.f_bavail) * disk.f_frsize;
    return static_cast<int64_t>(std::min<long double>(bytes, std::numeric_limits<int64_t>::max()));
}

}  // namespace lens
