#pragma once

#include <vector>

#include "core/io/input_file.h"

namespace lens {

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
        int64_t offset;
        std::span<std::byte> into;
    };

    static void readFromOneFile(std::span<const Request> requests);

    std::vector<Request> requests_;
};

}  // namespace lens
