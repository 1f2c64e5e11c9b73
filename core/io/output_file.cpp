#include "core/io/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/io/folder.h"

namespace lens {
namespace {

bool fileSystemLacksCall() {
    return errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL || errno == ESPIPE;
}

}  // namespace

OutputFile::OutputFile(fs::path path, int64_t size, Durability durability, Earlier earlier)
    : path_(std::move(path)),
      durability_(durability),
      descriptor_(Descriptor::open(
          path_, O_WRONLY | O_CREAT | O_NOFOLLOW | (earlier == Earlier::Kept ? 0 : O_TRUNC))) {
    if (!descriptor_) throwSystemError("create", path_);
    if (size == 0) return;
    // Reserving the blocks reports a full disk now, and spares each write their allocation.
    if (TEMP_FAILURE_RETRY(::fallocate(descriptor_.get(), 0, 0, size)) == 0) return;
    if (!fileSystemLacksCall() || ::ftruncate(descriptor_.get(), size) != 0) throwSystemError("write", path_);
}

void OutputFile::write(int64_t offset, std::span<const std::byte> bytes) {
    const Range whole{offset, std::ssize(bytes)};
    while (!bytes.empty()) {
        const ssize_t put =
            TEMP_FAILURE_RETRY(::pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset));
        if (put <= 0) throwSystemError("write", path_);
        offset += put;
        bytes = bytes.subspan(static_cast<size_t>(put));
    }
    constexpr int64_t kWorthACall = 64 << 10;
    if (durability_ == Durability::Flushed && whole.count >= kWorthACall) writeBack(whole);
}

/// Starts the disk on what was just written, and waits for what was written a while ago. The disk then works
/// beside the casts, and the final flush, which no cancel can interrupt, stays short.
void OutputFile::writeBack(Range written) {
    constexpr int64_t kMostInFlight = 64 * limits::kMiB;
    const auto sync = [&](Range range, unsigned flags) {
        if (::sync_file_range(descriptor_.get(), range.first, range.count, flags) != 0 &&
            !fileSystemLacksCall()) {
            throwSystemError("write", path_);
        }
    };
    sync(written, SYNC_FILE_RANGE_WRITE);
    std::unique_lock lock(mutex_);
    inFlight_.push_back(written);
    bytesInFlight_ += written.count;
    while (bytesInFlight_ > kMostInFlight) {
        const Range oldest = inFlight_.front();
        inFlight_.pop_front();
        bytesInFlight_ -= oldest.count;
        lock.unlock();
        sync(oldest, SYNC_FILE_RANGE_WAIT_BEFORE);
        lock.lock();
    }
}

void OutputFile::finish() {
    if (durability_ == Durability::Flushed && ::fsync(descriptor_.get()) != 0)
        throwSystemError("flush", path_);
    // Network file systems report failed writes only here.
    if (::close(descriptor_.release()) != 0) throwSystemError("write", path_);
}

void writeWholeFile(const fs::path& path, std::string_view content, Durability durability) {
    OutputFile file(path, std::ssize(content), durability);
    file.write(0, content);
    file.finish();
}

void replaceFile(const fs::path& path, const std::function<void(const Append&)>& fill) {
    const fs::path draft = fmt::format("{}.{}.part", path.native(), ::gettid());
    try {
        OutputFile file(draft, 0, Durability::Flushed);
        int64_t size = 0;
        fill([&](std::string_view bytes) {
            file.write(size, bytes);
            size += std::ssize(bytes);
        });
        file.finish();
        movePath(draft, path);
    } catch (...) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw;
    }
}

void dropFromCache(const fs::path& path) {
    if (const Descriptor file = Descriptor::open(path, O_RDONLY)) {
        ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
}

}  // namespace lens
