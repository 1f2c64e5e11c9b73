#include "core/remote/client/checks.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/base/limits.h"
#include "core/io/folder.h"

namespace lens::remote {
namespace {

bool isBelow(int64_t number, int64_t count) {
    return number >= 0 && number < count;
}

/// Far more than any disk holds, and small enough for sums of them.
constexpr int64_t kLargestSize = int64_t{1} << 56;

void checkSizes(std::initializer_list<int64_t> sizes) {
    for (const int64_t size : sizes) demand(isBelow(size, kLargestSize), "a possible size");
}

template <class Items, class SizeOf>
void checkSum(const Items& items, SizeOf sizeOfItem) {
    int64_t sum = 0;
    for (const auto& item : items) {
        const int64_t size = std::invoke(sizeOfItem, item);
        checkSizes({size});
        checkSizes({sum += size});
    }
}

void checkTime(int64_t seconds) {
    constexpr int64_t kCenturies = int64_t{1} << 36;
    demand(seconds > -kCenturies && seconds < kCenturies, "a possible time");
}

void checkGrid(const ParallelGrid& grid) {
    int64_t ranks = 1;
    for (const int side : {grid.data, grid.tensor, grid.pipeline}) {
        ranks *= side;
        demand(ranks >= 1 && ranks <= std::numeric_limits<int>::max(), "a possible number of ranks");
    }
    demand(grid.expert >= 1, "a possible number of ranks");
}

void checkStatistics(const Statistics& statistics) {
    const Census& census = statistics.census;
    checkSizes({statistics.count, statistics.finite.count, census.zeros, census.nans, census.infinities});
}

void checkContents(const ExportContents& contents) {
    demand(!contents.files.empty(), "an export with files");
    demand(isNameBelowFolder(contents.entryFile), "an entry file within the export");
    checkSum(contents.files, &ExportContents::File::bytes);
}

void checkPlaces(const std::vector<RunFinding>& findings, size_t steps) {
    for (const RunFinding& found : findings) {
        demand(found.step ? *found.step < steps : found.finding.code != Code::Jump,
               "a finding of one of the steps");
    }
}

void checkCells(const Picture& picture) {
    const auto isCell = [&picture](Picture::Cell cell) {
        return isBelow(cell.row, picture.rows) && isBelow(cell.column, picture.columns);
    };
    const auto cells = static_cast<size_t>(picture.rows * picture.columns);
    demand(picture.values.size() == cells && picture.holders.size() == cells,
           "a value and a holder for each cell");
    demand(std::ssize(picture.rowProfile) == picture.rows &&
               std::ssize(picture.columnProfile) == picture.columns,
           "a profile of each side");
    demand(!picture.extremeCell || isCell(*picture.extremeCell), "a cell of the picture");
    for (const int holder : picture.holders)
        demand(isBelow(holder, std::ssize(picture.holderNames)), "a holder");
    for (const auto& [from, to] : picture.rankEdges) checkSizes({from.row, from.column, to.row, to.column});
}

}  // namespace

Counts Counts::of(const CheckpointInfo& info) {
    return {info.totals.tensors, std::ssize(info.files), std::ssize(info.groups)};
}

void demand(bool isMet, std::string_view what) {
    if (!isMet) throw Malformed("expected {}", what);
}

void checkInfo(const CheckpointInfo& info) {
    const Totals& totals = info.totals;
    demand(!info.location.path.empty() && !info.location.folder.empty() && !info.location.given.empty(),
           "a checkpoint's path");
    checkGrid(info.facts.grid);
    checkSizes({totals.tensors, totals.parameters, totals.weightBytes, totals.momentBytes, totals.diskBytes});
    demand(totals.groupElements.size() == info.groups.size(), "a total for each group");
    checkSum(totals.groupElements, std::identity());
    checkSum(info.files, &CheckpointFile::bytes);
    for (const CheckpointFile& file : info.files) checkSum(file.flatGroups, std::identity());
}

void checkListing(const FolderListing& listing) {
    demand(!listing.folder.empty() && std::ranges::all_of(listing.folders, isPlainName) &&
               std::ranges::all_of(listing.files, isPlainName),
           "the names in a folder");
}

void checkTensors(const Counts& counts, const std::vector<TensorInfo>& tensors) {
    demand(std::ssize(tensors) == counts.tensors, "as many tensors as it said on opening");
    for (const TensorInfo& tensor : tensors) {
        demand(tensor.has(State::Weights), "weights in each tensor");
        demand(tensor.group == -1 || isBelow(tensor.group, counts.groups), "one of the groups");
    }
    checkSum(tensors, &TensorInfo::bytes);
}

void checkTensorNumbers(const Counts& counts, const std::vector<int>& numbers) {
    for (const int number : numbers) demand(isBelow(number, counts.tensors), "one of the tensors");
}

void checkShares(const Counts& counts, const std::vector<FileShare>& shares) {
    demand(std::ssize(shares) == counts.files, "a share for each file");
    for (const FileShare& share : shares) checkTensorNumbers(counts, share.firstTensors);
    checkSum(shares, &FileShare::elements);
}

void checkSlices(const Counts& counts, const std::vector<Slice>& slices) {
    for (const Slice& slice : slices) {
        checkTensorNumbers(counts, {slice.tensor});
        checkSizes({slice.first, slice.last, slice.count});
    }
}

void checkBars(const Counts& counts, const std::vector<ShardBar>& bars) {
    for (const ShardBar& bar : bars) {
        for (const ShardBar::Segment& segment : bar.segments)
            checkTensorNumbers(counts, {segment.firstTensor, segment.lastTensor});
        checkSum(bar.segments, &ShardBar::Segment::elements);
        checkSizes({bar.padding, bar.fileBytes});
    }
    checkSum(bars, &ShardBar::elements);
}

void checkOverview(const Counts& counts, const Overview& overview) {
    demand(std::ssize(overview.tensors) == counts.tensors, "measures of each tensor");
    for (const TensorMeasures& measures : overview.tensors) {
        checkStatistics(measures.statistics);
        for (const TensorMeasures& expert : measures.experts) checkStatistics(expert.statistics);
    }
}

void checkRoundingErrors(const Counts& counts, const RoundingErrors& errors) {
    demand(std::ssize(errors.tensors) == counts.tensors, "a rounding error of each tensor");
}

void checkMeasurement(const Measurement& measurement) {
    checkStatistics(measurement.statistics);
    checkSum(measurement.histogram.bins, std::identity());
}

void checkPicture(const PictureRequest& request, const Picture& picture) {
    const MatrixShape& matrix = picture.matrix;
    demand(elementCount({matrix.rows, matrix.columns}) >= matrix.count && matrix.count >= 0, "a matrix");
    const Region region{clampedTo(request.region.rows, matrix.rows),
                        clampedTo(request.region.columns, matrix.columns)};
    demand(picture.region == region, "the region that was asked for");

    const bool isEmpty = region.rows.count == 0 || region.columns.count == 0;
    const auto isSide = [isEmpty](Range elements, int64_t most, int64_t step, int64_t cells) {
        if (isEmpty) return step == 1 && cells == 0;
        return step == ceilDivide(elements.count, most) && cells == ceilDivide(elements.count, step);
    };
    demand(isSide(region.rows, request.mostRows, picture.rowStep, picture.rows) &&
               isSide(region.columns, request.mostColumns, picture.columnStep, picture.columns),
           "the cells that were asked for");
    checkCells(picture);
}

void checkPairs(const std::vector<SharedPair>& pairs) {
    for (const SharedPair& pair : pairs) checkSizes({pair.first.form.count(), pair.second.form.count()});
}

void checkDiff(const Diff& diff) {
    using enum TensorDiff::Status;
    for (const TensorDiff& tensor : diff.tensors) {
        demand((tensor.first || tensor.status == OnlyInSecond) &&
                   (tensor.second || tensor.status == OnlyInFirst) && (tensor.first || tensor.second),
               "a form for each side that has the tensor");
        const int64_t count = tensor.first ? tensor.first->count() : 0;
        checkSizes({tensor.second ? tensor.second->count() : 0, tensor.comparison.differing});
        demand(isBelow(tensor.comparison.position, std::max<int64_t>(count, 1)) &&
                   (tensor.first || tensor.comparison.differing == 0),
               "a position in the tensor");
    }
}

void checkRuns(const std::vector<RunSummary>& runs) {
    for (const RunSummary& run : runs) checkTime(run.savedAt);
}

/// An export of several steps makes a folder of each one's name, or of its stem.
void checkRun(const Run& run) {
    for (const RunStep& step : run.steps) {
        demand(isPlainName(step.name) && isPlainName(fs::path(step.name).stem().native()),
               "a step with a plain name");
        demand(!step.save.path.empty() && step.root == run.location.folder / step.name,
               "a step within its run");
        checkTime(step.savedAt);
    }
    checkSum(run.steps, &RunStep::bytes);
    checkSum(run.steps, &RunStep::ownBytes);
    checkPlaces(run.findings, run.steps.size());
}

void checkHistory(const History& history) {
    checkPlaces(history.findings, history.steps.size());
    for (size_t found = 0; found + history.run.findings.size() < history.findings.size(); ++found)
        demand(history.findings[found].step.has_value(), "the steps' findings before the run's");
    checkSum(history.tensors, &TracedTensor::count);
    checkSum(history.steps, [](const auto& trace) { return trace ? trace->weightBytes : 0; });
    checkSum(history.steps, [](const auto& trace) { return trace ? trace->optimizerBytes : 0; });
}

void checkPreview(const ExportPreview& preview) {
    checkContents(preview.contents);
    int file = 0;
    for (const ExportPreview::Name& name : preview.names) {
        demand(name.file >= file && name.file < std::ssize(preview.contents.files), "names file by file");
        checkSizes({elementCount(name.shape)});
        file = name.file;
    }
    demand(preview.names.empty() || !preview.names[0].isAlias, "an owner before its alias");
}

void checkReport(const ExportReport& report) {
    demand(!report.contents.folder.empty(), "an export's folder");
    checkContents(report.contents);
}

}  // namespace lens::remote
