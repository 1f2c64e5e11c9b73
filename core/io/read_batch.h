#pragma once

#include <vector>

#include "core/base/buffer.h"
#include "core/io/input_file.h"

namespace lens {

/// Bytes of a file, in memory.
struct FileBytes {
    int64_t offset = 0;
    std::span<std::byte> bytes;

    int64_t end() const { return offset + std::ssize(bytes); }
};

/// Sees what batches read, while it is still in the cache.
class ReadTap {
public:
    virtual ~ReadTap() = default;

    /// Consecutive bytes, in several buffers. Called on any thread.
    virtual void see(const InputFile& file, std::span<const FileBytes> run) = 0;

    /// While it lives, the tap sees every batch of this thread, however deep in a recipe it is run.
    class OnThisThread {
    public:
        explicit OnThisThread(ReadTap* tap);
        OnThisThread(const OnThisThread&) = delete;
        OnThisThread& operator=(const OnThisThread&) = delete;
        ~OnThisThread();

    private:
        ReadTap* before_;
    };
};

/// Collects reads, then makes them file by file, with one system call for each run of neighbours.
/// With a thousand ranks, a tensor is a thousand tiny reads, but the next tensor's lie right behind them.
class ReadBatch {
public:
    /// The file and the memory must outlive `run`.
    void add(const InputFile& file, int64_t offset, std::span<std::byte> into);

    /// Makes all reads and empties the batch.
    void run();

private:
    struct Request {
        const InputFile* file;
        FileBytes wanted;
    };

    void readFromOneFile(std::span<const Request> requests);
    void readNeighbours(const InputFile::Reader& reader, std::span<const Request> requests, int64_t gapBytes);

    std::vector<Request> requests_;
    Buffer gaps_;
    std::vector<FileBytes> run_;
    std::vector<iovec> buffers_;
};

}  // namespace lens
