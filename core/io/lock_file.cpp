#include "core/io/lock_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "core/base/error.h"
#include "core/io/input_file.h"

namespace lens {
namespace {

bool setLock(const Descriptor& file, int64_t slot, short type) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = slot;
    range.l_len = 1;
    return ::fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

}  // namespace

LockFile::LockFile(fs::path path)
    : path_(std::move(path)), descriptor_(Descriptor::open(path_, O_RDWR | O_CREAT | O_NOFOLLOW)) {
    if (!descriptor_ && errno != ENOENT) throwSystemError("create", path_);
}

bool LockFile::tryLock(int64_t slot, Mode mode) {
    if (setLock(descriptor_, slot, mode == Mode::Shared ? F_RDLCK : F_WRLCK)) return true;
    if (errno == EAGAIN || errno == EACCES) return false;
    if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP) {
        throw Error(
            Code::System,
            "Cannot lock {}: its file system has no locks, so two exports could mix. Export to another "
            "disk, or mount this one with locking (on Lustre, `-o flock`).",
            path_.string())
            .inFile(path_);
    }
    throwSystemError("lock", path_);
}

void LockFile::unlock(int64_t slot) noexcept {
    setLock(descriptor_, slot, F_UNLCK);
}

bool LockFile::isStillLinked() const {
    struct stat held {};
    if (::fstat(descriptor_.get(), &held) != 0) {
        if (errno == ESTALE) return false;
        throwSystemError("lock", path_);
    }
    const auto named = FileIdentity::of(path_);
    return named && named->device == held.st_dev && named->inode == held.st_ino;
}

}  // namespace lens
