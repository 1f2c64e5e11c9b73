// The linker's --wrap sends each call of `f` to `__wrap_f`, and `__real_f` to the C library.

#include "tests/support/faults.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include <atomic>
#include <cerrno>
#include <utility>

namespace {

std::atomic<int64_t> bytesRead = 0;

lens::testing::FaultInjector::Hook& activeHook() {
    static lens::testing::FaultInjector::Hook hook;
    return hook;
}

bool fails(const char* call) {
    if (!activeHook()) return false;
    const int before = errno;
    auto hook = std::exchange(activeHook(), nullptr);  // its own calls pass
    const int code = hook(call);
    activeHook() = std::move(hook);
    errno = code != 0 ? code : before;
    return code != 0;
}

}  // namespace

namespace lens::testing {

FaultInjector::FaultInjector(Hook hook) {
    activeHook() = std::move(hook);
}

FaultInjector::~FaultInjector() {
    activeHook() = nullptr;
}

int64_t bytesReadSoFar() {
    return bytesRead;
}

}  // namespace lens::testing

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)
#define WRAP(Result, failure, name, parameters, arguments)       \
    extern "C" Result __real_##name parameters;                  \
    extern "C" Result __wrap_##name parameters {                 \
        return fails(#name) ? failure : __real_##name arguments; \
    }

WRAP(int, -1, open, (const char* path, int flags, mode_t mode), (path, flags, mode))
WRAP(DIR*, nullptr, opendir, (const char* path), (path))
WRAP(dirent*, nullptr, readdir, (DIR * stream), (stream))
WRAP(ssize_t, -1, pwrite, (int file, const void* bytes, size_t count, off_t at), (file, bytes, count, at))
WRAP(int, -1, fallocate, (int file, int mode, off_t at, off_t count), (file, mode, at, count))
WRAP(int, -1, sync_file_range, (int file, off_t at, off_t count, unsigned flags), (file, at, count, flags))
WRAP(int, -1, rename, (const char* from, const char* to), (from, to))
WRAP(int, -1, mkdir, (const char* path, mode_t mode), (path, mode))
WRAP(int, -1, unlink, (const char* path), (path))
WRAP(int, -1, rmdir, (const char* path), (path))
WRAP(int, -1, stat, (const char* path, struct stat* status), (path, status))
WRAP(int, -1, lstat, (const char* path, struct stat* status), (path, status))
WRAP(int, -1, fstat, (int file, struct stat* status), (file, status))
WRAP(int, -1, statvfs, (const char* path, struct statvfs* status), (path, status))
WRAP(int, -1, fcntl, (int file, int command, void* argument), (file, command, argument))

extern "C" ssize_t __real_preadv(int file, const iovec* buffers, int count, off_t at);
extern "C" ssize_t __wrap_preadv(int file, const iovec* buffers, int count, off_t at) {
    if (fails("preadv")) return -1;
    const ssize_t got = __real_preadv(file, buffers, count, at);
    if (got > 0) bytesRead += got;
    return got;
}

extern "C" int __real_fsync(int file);
extern "C" int __wrap_fsync(int file) {
    if (fails("fsync")) return -1;
    return activeHook() ? 0 : __real_fsync(file);
}

extern "C" int __real_close(int file);
extern "C" int __wrap_close(int file) {
    const int result = __real_close(file);  // Linux releases the descriptor even when it reports a failure
    return fails("close") ? -1 : result;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)
