// The front ends index with what the service tells them, and build paths from it. These hold a host's answers
// to what a local service would have kept to. Each throws Malformed.

#pragma once

#include "core/remote/wire/fields.h"

namespace lens::remote {

/// How many of each an open checkpoint has.
struct Counts {
    static Counts of(const CheckpointInfo& info);

    int64_t tensors = 0;
    int64_t files = 0;
    int64_t groups = 0;
};

void demand(bool isMet, std::string_view what);

void checkInfo(const CheckpointInfo& info);
void checkListing(const FolderListing& listing);
void checkTensors(const Counts& counts, const std::vector<TensorInfo>& tensors);
void checkTensorNumbers(const Counts& counts, const std::vector<int>& numbers);
void checkShares(const Counts& counts, const std::vector<FileShare>& shares);
void checkSlices(const Counts& counts, const std::vector<Slice>& slices);
void checkBars(const Counts& counts, const std::vector<ShardBar>& bars);
void checkOverview(const Counts& counts, const Overview& overview);
void checkRoundingErrors(const Counts& counts, const RoundingErrors& errors);
void checkMeasurement(const Measurement& measurement);
void checkPicture(const PictureRequest& request, const Picture& picture);
void checkPairs(const std::vector<SharedPair>& pairs);
void checkDiff(const Diff& diff);

void checkRuns(const std::vector<RunSummary>& runs);
void checkRun(const Run& run);
void checkHistory(const History& history);

void checkPreview(const ExportPreview& preview);
void checkReport(const ExportReport& report);

}  // namespace lens::remote
