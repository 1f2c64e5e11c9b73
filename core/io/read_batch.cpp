#include "core/io/read_batch.h"

#include <algorithm>
#include <array>
#include <climits>

namespace lens {

void ReadBatch::add(const InputFile& file, int64_t offset, std::span<std::byte> into) {
    constexpr size_t kMostPending = 1 << 17;
    if (!into.empty()) requests_.push_back({&file, offset, into});
    if (requests_.size() >= kMostPending) run();
}

void ReadBatch::run() {
    std::sort(requests_.begin(), requests_.end(), [](const Request& a, const Request& b) {
        return a.file == b.file ? a.offset < b.offset : std::less{}(a.file, b.file);
    });
    for (auto first = requests_.begin(); first != requests_.end();) {
        const auto last =
            std::find_if(first, requests_.end(), [&](const Request& r) { return r.file != first->file; });
        readFromOneFile({first, last});
        first = last;
    }
    requests_.clear();
}

void ReadBatch::readFromOneFile(std::span<const Request> requests) {
    std::array<std::byte, 4096> skipped;  // reading over a small gap is cheaper than another call
    const InputFile::Reader reader(*requests[0].file);
    std::vector<iovec> buffers;
    int64_t start = requests[0].offset;
    int64_t end = start;
    for (const Request& request : requests) {
        const int64_t gap = request.offset - end;
        if (gap < 0 || gap > std::ssize(skipped) || buffers.size() + 2 > IOV_MAX) {
            reader.read(start, buffers);
            buffers.clear();
            start = request.offset;
        } else if (gap > 0) {
            buffers.push_back({skipped.data(), static_cast<size_t>(gap)});
        }
        buffers.push_back({request.into.data(), request.into.size()});
        end = request.offset + std::ssize(request.into);
    }
    reader.read(start, buffers);
}

}  // namespace lens
