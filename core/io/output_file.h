#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string_view>

#include "core/base/shape.h"
#include "core/io/descriptor.h"

namespace lens {

enum class Durability { Flushed, Cached };

/// A new file of known size that any thread may write at any offset.
class OutputFile {
public:
    /// What becomes of the bytes of a file that is there already.
    enum class Earlier { Dropped, Kept };

    OutputFile(fs::path path, int64_t size, Durability durability, Earlier earlier = Earlier::Dropped);

    void write(int64_t offset, std::span<const std::byte> bytes);
    void write(int64_t offset, std::string_view bytes) { write(offset, std::as_bytes(std::span(bytes))); }

    /// Flushes and closes. Until this returns, the file's content is undefined.
    void finish();

private:
    void writeBack(Range written);

    fs::path path_;
    Durability durability_;
    Descriptor descriptor_;
    std::mutex mutex_;
    std::deque<Range> inFlight_;
    int64_t bytesInFlight_ = 0;
};

void writeWholeFile(const fs::path& path, std::string_view content, Durability durability);

using Append = std::function<void(std::string_view bytes)>;

/// Has `fill` write a file from its start to its end. One of that name is replaced only once it is complete.
void replaceFile(const fs::path& path, const std::function<void(const Append&)>& fill);

/// Makes the next read of a flushed file come from the disk.
void dropFromCache(const fs::path& path);

}  // namespace lens
