// The one way in which whole tensors are read: by an export, a check, a comparison and the statistics.
//
// Tensors are cut into pieces of a fixed size. Neighbouring pieces, of one large tensor or of many small
// ones, form a batch, which one worker reads with as few system calls as it can. Workers finish in any order,
// but their results are merged in the order of the pieces, so not even the last digit depends on the threads.
//
//     tensors   [a a a a a a a a a a][b][c c][d d d d d]
//     pieces    [a0     ][a1     ][a2][b][c  ][d0     ][d1]
//     batches   [0      ][1      ][2         ][3      ][4 ]

#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "core/base/job.h"
#include "core/model/elements.h"
#include "core/model/source.h"

namespace lens {

/// A tensor to read, and perhaps one of the same shape to read in step with it.
struct ScanTarget {
    const Source* source = nullptr;
    const Source* counterpart = nullptr;
};

struct Piece {
    size_t target = 0;
    int64_t first = 0;  // flat index
    Elements elements;
    Elements counterpart;
};

/// Memory that is one worker's own, for casts and decoded values.
using WorkerBuffers = std::array<Buffer, 2>;

/// Works on a batch, and returns how to merge the outcome. Merges run one at a time, in the batches' order.
using BatchWork = std::function<std::function<void()>(std::span<const Piece> batch, WorkerBuffers& scratch)>;

void scanInBatches(std::span<const ScanTarget> targets, Job& job, const BatchWork& work,
                   ReadTap* tap = nullptr);

/// For each target, a `Result` into which `measure(piece, scratch)` of each of its pieces was merged in turn.
template <class Result, class Measure>
std::vector<Result> scan(std::span<const ScanTarget> targets, Job& job, Measure measure,
                         ReadTap* tap = nullptr) {
    std::vector<Result> totals(targets.size());
    scanInBatches(
        targets, job,
        [&](std::span<const Piece> batch, WorkerBuffers& scratch) {
            std::vector<std::pair<size_t, Result>> results;
            for (const Piece& piece : batch) results.emplace_back(piece.target, measure(piece, scratch));
            return [&totals, results = std::move(results)] {
                for (const auto& [target, result] : results) totals[target].merge(result);
            };
        },
        tap);
    return totals;
}

/// What the sources, without their counterparts, amount to.
int64_t bytesOf(std::span<const ScanTarget> targets);

/// Calls `use` with spans of floats, or of doubles where floats would round, that fit a core's cache.
template <class Use>
void forEachRunOfValues(const Elements& elements, Buffer& scratch, Use use) {
    constexpr int64_t kRun = int64_t{1} << 16;
    for (int64_t first = 0; first < elements.count; first += kRun) {
        const Elements run = elements.from(first, kRun);
        if (fitsFloat(run.dtype)) {
            use(run.as<float>(scratch));
        } else {
            use(run.as<double>(scratch));
        }
    }
}

}  // namespace lens
