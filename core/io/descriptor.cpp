#include "core/io/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/base/error.h"

namespace lens {
namespace {

std::string_view adviceFor(int code) {
    switch (code) {
        case ENOSPC:
        case EDQUOT: return " Free some space, or choose another disk.";
        case EFBIG: return " Choose a smaller shard size, or another disk.";
        case EACCES:
        case EPERM: return " Check its permissions, or choose another place.";
        case EROFS: return " Choose a folder that you can write to.";
        case ENOTDIR: return " Part of that path is a file, not a folder.";
        case EMFILE: return " Use fewer threads, or raise `ulimit -n`.";
        case EIO: return " The disk or the network failed; check it and try again.";
        default: return "";
    }
}

}  // namespace

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open(const fs::path& path, int flags) {
    constexpr mode_t kAsUmaskAllows = 0666;
    Descriptor opened(
        static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, kAsUmaskAllows))));
    if (!opened || opened.get() > STDERR_FILENO) return opened;
    // A standard stream was closed, and what is printed to it must not land in this file.
    return Descriptor(::fcntl(opened.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void throwSystemError(std::string_view action, const fs::path& path) {
    const int code = errno;
    const std::string cause = std::generic_category().message(code);
    const Code kind = code == ENOSPC || code == EDQUOT ? Code::NoSpace : Code::System;
    throw Error(kind, "Cannot {} {}: {}.{}", action, path.string(), cause, adviceFor(code)).inFile(path);
}

}  // namespace lens
