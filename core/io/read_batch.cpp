#include "core/io/read_batch.h"

#include <algorithm>
#include <climits>
#include <utility>

namespace lens {
namespace {

thread_local ReadTap* tapOfThisThread = nullptr;

}  // namespace

ReadTap::OnThisThread::OnThisThread(ReadTap* tap) : before_(std::exchange(tapOfThisThread, tap)) {}

ReadTap::OnThisThread::~OnThisThread() {
    tapOfThisThread = before_;
}

void ReadBatch::add(const InputFile& file, int64_t offset, std::span<std::byte> into) {
    constexpr size_t kMostPending = 1 << 17;
    if (!into.empty()) requests_.push_back({&file, {offset, into}});
    if (requests_.size() >= kMostPending) run();
}

void ReadBatch::run() {
    std::sort(requests_.begin(), requests_.end(), [](const Request& a, const Request& b) {
        return a.file == b.file ? a.wanted.offset < b.wanted.offset : std::less{}(a.file, b.file);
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
    constexpr int64_t kCheapGap = 4096;  // reading over it costs less than another call
    constexpr size_t kMostNeighbours = IOV_MAX / 2;
    const InputFile::Reader reader(*requests[0].file);
    while (!requests.empty()) {
        size_t count = 1;
        int64_t gapBytes = 0;
        for (; count < std::min(requests.size(), kMostNeighbours); ++count) {
            const int64_t gap = requests[count].wanted.offset - requests[count - 1].wanted.end();
            if (gap < 0 || gap > kCheapGap) break;
            gapBytes += gap;
        }
        readNeighbours(reader, requests.first(count), gapBytes);
        requests = requests.subspan(count);
    }
}

void ReadBatch::readNeighbours(const InputFile::Reader& reader, std::span<const Request> requests,
                               int64_t gapBytes) {
    std::span<std::byte> spare = gaps_.take(gapBytes);
    run_.clear();
    for (const Request& request : requests) {
        if (const int64_t gap = run_.empty() ? 0 : request.wanted.offset - run_.back().end(); gap > 0) {
            run_.push_back({run_.back().end(), spare.first(gap)});
            spare = spare.subspan(gap);
        }
        run_.push_back(request.wanted);
    }
    buffers_.clear();
    for (const FileBytes& part : run_) buffers_.push_back({part.bytes.data(), part.bytes.size()});
    reader.read(run_[0].offset, buffers_);
    if (tapOfThisThread != nullptr) tapOfThisThread->see(*requests[0].file, run_);
}

}  // namespace lens
