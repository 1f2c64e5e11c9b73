#pragma once

#include <cstdint>
#include <deque>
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
    OutputFile(fs::path path, int64_t size, Durability durability);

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

/// Makes the next read of a flushed file come from the disk.
void dropFromCache(const fs::path& path);

}  // namespace lens
