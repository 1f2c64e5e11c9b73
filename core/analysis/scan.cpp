#include "core/analysis/scan.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "core/base/checked.h"
#include "core/base/limits.h"

namespace lens {
namespace {

/// Sums and LoRA's products round piece by piece, so another size would change their last bits.
constexpr int64_t kPieceElements = int64_t{1} << 18;

/// Consecutive pieces of one target.
struct Stretch {
    size_t target = 0;
    Range elements;
};

struct Batch {
    int64_t number = 0;
    std::vector<Stretch> stretches;
    int64_t bytes = 0;
};

int64_t bufferBytes(const Source* source, int64_t count) {
    constexpr int64_t kAlignment = 64;
    return source != nullptr ? roundUp(count * sizeOf(source->dtype()), kAlignment) : 0;
}

int64_t bytesWorthGathering(const ScanTarget& target) {
    const int64_t own = target.source->bytesWorthGathering();
    return target.counterpart != nullptr ? own + target.counterpart->bytesWorthGathering() : own;
}

/// Cuts batches as the workers ask for them, so that its memory does not grow with the tensors.
class BatchQueue {
public:
    BatchQueue(std::span<const ScanTarget> targets, int threads)
        : targets_(targets),
          affordable_(std::clamp(96 * limits::kMiB / threads, limits::kMiB, 32 * limits::kMiB)) {}

    std::optional<Batch> next() {
        const std::scoped_lock lock(mutex_);
        Batch batch{.number = handedOut_};
        int64_t room = limits::kMiB;
        while (target_ < targets_.size()) {
            const ScanTarget& target = targets_[target_];
            const Range piece{first_, std::min(kPieceElements, target.source->count() - first_)};
            if (piece.count == 0) {
                ++target_;
                first_ = 0;
                continue;
            }
            const int64_t bytes =
                bufferBytes(target.source, piece.count) + bufferBytes(target.counterpart, piece.count);
            room = std::clamp(bytesWorthGathering(target), room, affordable_);
            // Batches that start with such a target also end where its parts do.
            const bool startsAnew = first_ == 0 && bytesWorthGathering(target) > limits::kMiB;
            if (batch.bytes > 0 && (startsAnew || batch.bytes + bytes > room)) break;

            if (batch.stretches.empty() || batch.stretches.back().target != target_) {
                batch.stretches.push_back({target_, {first_, 0}});
            }
            batch.stretches.back().elements.count += piece.count;
            batch.bytes += bytes;
            first_ = piece.end();
        }
        if (batch.stretches.empty()) return std::nullopt;
        ++handedOut_;
        return batch;
    }

    void close() {
        const std::scoped_lock lock(mutex_);
        target_ = targets_.size();
    }

private:
    std::span<const ScanTarget> targets_;
    int64_t affordable_;
    std::mutex mutex_;
    size_t target_ = 0;
    int64_t first_ = 0;
    int64_t handedOut_ = 0;
};

/// One worker's memory for the elements of a batch.
class BatchReader {
public:
    std::vector<Piece> read(const Batch& batch, std::span<const ScanTarget> targets, const Job& job) {
        std::byte* free = memory_.take(batch.bytes).data();
        std::vector<Piece> pieces;
        for (const auto& [index, range] : batch.stretches) {
            job.throwIfCancelled();
            const ScanTarget& target = targets[index];
            const Elements own = gather(target.source, range, free);
            free += bufferBytes(target.source, range.count);
            const Elements other = gather(target.counterpart, range, free);
            free += bufferBytes(target.counterpart, range.count);

            for (int64_t done = 0; done < range.count; done += kPieceElements) {
                pieces.push_back({index, range.first + done, own.from(done, kPieceElements)});
                if (target.counterpart != nullptr)
                    pieces.back().counterpart = other.from(done, kPieceElements);
            }
        }
        reads_.run();
        return pieces;
    }

private:
    Elements gather(const Source* source, Range range, std::byte* out) {
        if (source == nullptr) return {};
        // What is computed goes piece by piece, as its last bits may depend on the range.
        const int64_t atOnce = source->bytesWorthGathering() > 0 ? range.count : kPieceElements;
        for (int64_t done = 0; done < range.count; done += atOnce) {
            const Range now{range.first + done, std::min(atOnce, range.count - done)};
            source->gather(now, out + done * sizeOf(source->dtype()), reads_);
        }
        return {source->dtype(), out, range.count};
    }

    Buffer memory_;
    ReadBatch reads_;
};

/// Holds a merge back until those of all earlier batches have run.
class OrderedMerges {
public:
    void add(int64_t batch, std::function<void()> merge) {
        const std::scoped_lock lock(mutex_);
        waiting_.emplace(batch, std::move(merge));
        while (!waiting_.empty() && waiting_.begin()->first == merged_) {
            waiting_.begin()->second();
            waiting_.erase(waiting_.begin());
            ++merged_;
        }
    }

private:
    std::mutex mutex_;
    std::map<int64_t, std::function<void()>> waiting_;
    int64_t merged_ = 0;
};

}  // namespace

void scanInBatches(std::span<const ScanTarget> targets, Job& job, const BatchWork& work, ReadTap* tap) {
    BatchQueue queue(targets, job.threads());
    OrderedMerges merges;
    const int64_t workers = std::min<int64_t>(job.threads(), ceilDivide(bytesOf(targets), limits::kMiB));
    job.parallelFor(workers, [&](int64_t /*index*/, int /*worker*/) {
        const ReadTap::OnThisThread tapped(tap);
        BatchReader reader;
        WorkerBuffers scratch;
        try {
            while (const std::optional<Batch> batch = queue.next()) {
                merges.add(batch->number, work(reader.read(*batch, targets, job), scratch));
            }
        } catch (...) {
            queue.close();
            throw;
        }
    });
}

int64_t bytesOf(std::span<const ScanTarget> targets) {
    int64_t bytes = 0;
    for (const ScanTarget& target : targets) bytes = checkedAdd(bytes, target.source->bytes());
    return bytes;
}

}  // namespace lens
