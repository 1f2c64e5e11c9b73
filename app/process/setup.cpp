#include "app/process/setup.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace lens {
namespace {

void raiseDescriptorLimit() {
    constexpr rlim_t kEnough = 65536;
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnough));
    setrlimit(RLIMIT_NOFILE, &limit);
}

/// Once a large block was freed, glibc raises these limits, and each thread then hoards up to 64 MB.
void keepFreedMemoryReturnable() {
    constexpr int kLargeBlock = 4 << 20;
    mallopt(M_MMAP_THRESHOLD, kLargeBlock);
    mallopt(M_TRIM_THRESHOLD, kLargeBlock);
}

/// In a child: leaves a grandchild that holds the file until the pipe closes. It must hold nothing else: not
/// our locks, nor the pipes that a caller reads to their end.
[[noreturn]] void leaveOrphanHolding(int file, int pipe) {
    const bool holdsOnlyThese = ::dup2(file, 0) == 0 && ::dup2(pipe, 1) == 1 && ::close_range(2, ~0U, 0) == 0;
    if (!holdsOnlyThese || ::_Fork() != 0) ::_exit(0);
    char nothing = 0;
    ::_exit(static_cast<int>(::read(1, &nothing, 1)));
}

/// Leaves the last reference to an orphan that ends once ours is closed. A thread would not do, as a
/// program's exit waits for it. If any step fails, the file is simply closed here.
void closeInAnOrphan(int file) {
    std::array<int, 2> pipe{};
    if (::pipe2(pipe.data(), O_CLOEXEC) != 0) {
        ::close(file);
        return;
    }
    const pid_t child = ::_Fork();
    if (child == 0) leaveOrphanHolding(file, pipe[0]);
    if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
    for (const int descriptor : {file, pipe[0], pipe[1]}) ::close(descriptor);
}

}  // namespace

Host setUpProcess() {
    raiseDescriptorLimit();
    keepFreedMemoryReturnable();
    return {.closeElsewhere = closeInAnOrphan};
}

}  // namespace lens
