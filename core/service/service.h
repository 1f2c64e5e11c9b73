#pragma once

#include <functional>
#include <memory>

#include "core/base/job.h"
#include "core/values/checkpoint_info.h"
#include "core/values/diff.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"
#include "core/values/folder_listing.h"
#include "core/values/history.h"
#include "core/values/host.h"
#include "core/values/overview.h"
#include "core/values/picture.h"
#include "core/values/reading.h"
#include "core/values/shard_map.h"
#include "core/values/shared_pair.h"
#include "core/values/sheet.h"
#include "core/values/statistics.h"

namespace lens {

/// What a picture or a table shows: a tensor, or how it differs from another of its shape.
struct Subject {
    TensorRef tensor;
    std::optional<TensorRef> minus;
};

/// Hears of a history while it is being read, on the thread that asked.
using HistoryListener = std::function<void(const History&)>;

/// The only door to the core: questions in, plain values out. Any thread may ask, several at once.
///
/// A question with a Job may take long, reports progress and can be cancelled. Failures are thrown as Error.
/// Tensors and files that are numbers go by their places in `listTensors` and `CheckpointInfo::files`.
class Service {
public:
    virtual ~Service() = default;

    /// Anything that a user would point at. Damage becomes findings; it throws only if nothing can be listed.
    virtual CheckpointInfo open(const fs::path& path, const OpenOptions& options, Job& job) = 0;
    /// Questions that are under way still finish.
    virtual void close(CheckpointId id) noexcept = 0;

    /// Without hidden names.
    virtual FolderListing listFolder(const fs::path& path, Job& job) = 0;
    /// Whether two paths lead to one file or folder.
    virtual bool areSame(const fs::path& one, const fs::path& other, Job& job) = 0;

    virtual std::vector<TensorInfo> listTensors(CheckpointId id, Job& job) = 0;

    /// What each file stores of the tensors `among`; the same in detail for one file; and the reverse.
    virtual std::vector<FileShare> fileShares(CheckpointId id, const std::vector<int>& among, Job& job) = 0;
    virtual std::vector<Slice> slicesIn(CheckpointId id, int file, const std::vector<int>& among,
                                        Job& job) = 0;
    virtual std::vector<int> tensorsIn(CheckpointId id, const std::vector<int>& files,
                                       const std::vector<int>& among, Job& job) = 0;

    /// `findings` say which files are damaged.
    virtual std::vector<ShardBar> shardMap(CheckpointId id, const Findings& findings, Job& job) = 0;

    virtual Overview overview(CheckpointId id, Overview::Effort effort, Job& job) = 0;
    /// Throws, with the reason, for an fp8 that the checkpoint cannot have.
    virtual RoundingErrors roundingErrors(CheckpointId id, Precision precision, Overview::Effort effort,
                                          Job& job) = 0;
    /// With `mayBeSampled`, a large tensor is only sampled.
    virtual Measurement measure(const TensorRef& tensor, bool mayBeSampled, Job& job) = 0;
    virtual Picture picture(const Subject& subject, const PictureRequest& request, Job& job) = 0;
    virtual SingularValues singularValues(const Subject& subject, Job& job) = 0;
    /// Row by row.
    virtual std::vector<std::string> cellTexts(const Subject& subject, const SheetRegion& region,
                                               Job& job) = 0;
    /// That sheet as CSV, or the whole tensor as .npy, by the file's extension.
    virtual void saveValues(const Subject& subject, int64_t sheet, const fs::path& file, Job& job) = 0;
    /// Of one state. Holds them to an export's proofs, and returns the warnings. If it throws, what the sink
    /// has had is worthless.
    virtual Findings readValues(CheckpointId id, const std::vector<ValuesRequest>& requests,
                                const ReadOptions& options, const ValuesSink& sink, Job& job) = 0;

    /// The ties, and the copies that other ranks keep, with no verdicts yet.
    virtual std::vector<SharedPair> declaredPairs(CheckpointId id, Job& job) = 0;
    virtual PairSurvey surveyPairs(CheckpointId id, Job& job) = 0;
    virtual Verdict judge(CheckpointId id, const SharedPair& pair, Job& job) = 0;

    /// Reads everything. Returns the findings of opening and its own, worst first.
    virtual Findings check(CheckpointId id, Job& job) = 0;
    /// With no names, of all tensors.
    virtual Diff diff(CheckpointId first, CheckpointId second, const std::vector<std::string>& names,
                      Job& job) = 0;

    /// The run that any path of a checkpoint belongs to; and the runs below a folder that has several.
    virtual RunLocation locateRun(const fs::path& path, const OpenOptions& options, Job& job) = 0;
    virtual std::vector<RunSummary> findRuns(const fs::path& folder, Job& job) = 0;
    /// The steps as they are now. Reads no weights.
    virtual Run listRun(const RunLocation& location, Job& job) = 0;
    /// Looks for receipts in the run, beside it, and in those further folders. Of a run with no folder, only
    /// the steps' names count.
    virtual std::vector<KnownExport> findExports(const Run& run, const std::vector<fs::path>& folders,
                                                 Job& job) = 0;
    /// Reads the steps that it lacks, or has with less effort. A step that cannot be read becomes a gap.
    virtual History history(History known, Overview::Effort effort, Job& job,
                            const HistoryListener& listener) = 0;

    virtual ExportPreview previewExport(CheckpointId id, const ExportOptions& options, Job& job) = 0;
    /// `beforeWriting` gets the findings that a preview would have. If this throws, the destination's own
    /// files are as they were.
    virtual ExportReport runExport(CheckpointId id, const ExportOptions& options, Job& job,
                                   const std::function<void(const Findings&)>& beforeWriting) = 0;
    /// For each of the report's ties, what the written files make of it.
    virtual std::vector<TieFate> examineTies(const ExportReport& report, Job& job) = 0;
};

using ServicePtr = std::shared_ptr<Service>;

/// Answers in this process.
ServicePtr makeLocalService(Host host = {});

}  // namespace lens
