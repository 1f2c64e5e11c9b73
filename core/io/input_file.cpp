#include "core/io/input_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "core/base/error.h"

namespace lens {
namespace {

// Without O_NONBLOCK, a named pipe under a rank's name would hang the open.
constexpr int kReadFlags = O_RDONLY | O_NONBLOCK;

std::atomic<rlim_t> keptDescriptors = 0;

bool claimDescriptor() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (++keptDescriptors <= limit.rlim_cur / 2) return true;
    --keptDescriptors;
    return false;
}

FileIdentity identityFrom(const struct stat& status) {
    // Unsigned, because a forged time stamp may wrap.
    const auto nanoseconds = [](timespec time) {
        return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
    };
    return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
            nanoseconds(status.st_ctim)};
}

struct stat statusOf(const Descriptor& descriptor, const fs::path& path) {
    struct stat status {};
    if (::fstat(descriptor.get(), &status) != 0) throwSystemError("read", path);
    return status;
}

}  // namespace

std::optional<FileIdentity> FileIdentity::of(const fs::path& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0) return identityFrom(status);
    if (errno != ENOENT && errno != ENOTDIR) throwSystemError("look at", path);
    return std::nullopt;
}

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
    Descriptor descriptor = Descriptor::open(path_, kReadFlags);
    if (!descriptor && errno == ENOENT) {
        std::error_code ignored;
        const char* detail =
            fs::is_symlink(path_, ignored) ? ": it is a link to a file that does not exist" : "";
        throw Error(Code::NotFound, "{} is missing{}. Copy it again from where it was saved.", path_.string(),
                    detail)
            .inFile(path_);
    }
    if (!descriptor) throwSystemError("read", path_);
    const struct stat status = statusOf(descriptor, path_);
    if (!S_ISREG(status.st_mode)) {
        throw Error(Code::DamagedFile, "{} should be a regular file, and is not.", path_.string())
            .inFile(path_);
    }
    identity_ = identityFrom(status);
    if (claimDescriptor()) kept_ = std::move(descriptor);
}

InputFile::~InputFile() {
    if (kept_) --keptDescriptors;
}

void InputFile::read(int64_t offset, std::span<std::byte> into) const {
    if (into.empty()) return;
    iovec buffer{into.data(), into.size()};
    Reader(*this).read(offset, {&buffer, 1});
}

std::string InputFile::read(int64_t offset, int64_t bytes) const {
    if (offset < 0 || bytes < 0 || offset > size() || bytes > size() - offset) {
        throw Error(
            Code::DamagedFile,
            "{} is truncated or corrupt: it refers to {} bytes at offset {}, but has only {}. Copy it again.",
            path_.string(), bytes, offset, size())
            .inFile(path_);
    }
    std::string text(static_cast<size_t>(bytes), '\0');
    read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

void InputFile::verifyUnchanged() const {
    if (FileIdentity::of(path_) != identity_) throwChanged();
}

void InputFile::throwChanged() const {
    throw Error(Code::ChangedInput,
                "{} was deleted or changed after it was opened. If training still writes or rotates this "
                "checkpoint, wait or copy it; then open it again.",
                path_.string())
        .inFile(path_);
}

InputFile::Reader::Reader(const InputFile& file) : file_(file) {
    if (file.kept_) return;
    reopened_ = Descriptor::open(file.path_, kReadFlags);
    if (!reopened_ && errno != ENOENT) throwSystemError("read", file.path_);
    if (!reopened_ || identityFrom(statusOf(reopened_, file.path_)) != file.identity_) file.throwChanged();
}

void InputFile::Reader::read(int64_t offset, std::span<iovec> buffers) const {
    const int descriptor = reopened_ ? reopened_.get() : file_.kept_.get();
    while (!buffers.empty()) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            ::preadv(descriptor, buffers.data(), static_cast<int>(buffers.size()), offset));
        if (got < 0) throwSystemError("read", file_.path_);
        if (got == 0) file_.throwChanged();
        offset += got;
        auto filled = static_cast<size_t>(got);
        for (; !buffers.empty() && filled >= buffers[0].iov_len; buffers = buffers.subspan(1)) {
            filled -= buffers[0].iov_len;
        }
        if (filled > 0)
            buffers[0] = {static_cast<char*>(buffers[0].iov_base) + filled, buffers[0].iov_len - filled};
    }
}

}  // namespace lens
