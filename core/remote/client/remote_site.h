#pragma once

#include "core/remote/client/checks.h"
#include "core/remote/client/connection.h"

namespace lens::remote {

/// A host's service, for as long as one connection lasts.
class RemoteSite final : public Site {
public:
    RemoteSite(Connection::Route route, const RemoteAccess& access, Job& job)
        : connection_(std::move(route), access, job) {}

    Connection& connection() { return connection_; }
    bool hasOpenCheckpoints();

    CheckpointInfo open(const fs::path& path, const OpenOptions& options, Job& job) override;
    void close(CheckpointId id) noexcept override;
    FolderListing listFolder(const fs::path& path, Job& job) override;
    bool areSame(const fs::path& one, const fs::path& other, Job& job) override;

    std::vector<TensorInfo> listTensors(CheckpointId id, Job& job) override;
    std::vector<FileShare> fileShares(CheckpointId id, const Numbers& among, Job& job) override;
    std::vector<Slice> slicesIn(CheckpointId id, int file, const Numbers& among, Job& job) override;
    Numbers tensorsIn(CheckpointId id, const Numbers& files, const Numbers& among, Job& job) override;
    std::vector<ShardBar> shardMap(CheckpointId id, const Findings& findings, Job& job) override;

    Overview overview(CheckpointId id, Overview::Effort effort, Job& job) override;
    RoundingErrors roundingErrors(CheckpointId id, Precision precision, Overview::Effort effort,
                                  Job& job) override;
    Measurement measure(const TensorRef& tensor, bool mayBeSampled, Job& job) override;
    Picture picture(const Subject& subject, const PictureRequest& request, Job& job) override;
    SingularValues singularValues(const Subject& subject, Job& job) override;
    std::vector<std::string> cellTexts(const Subject& subject, const SheetRegion& region, Job& job) override;
    void saveValues(const Subject& subject, int64_t sheet, const fs::path& file, Job& job) override;
    void streamValues(const Subject& subject, int64_t sheet, const std::string& fileName,
                      const std::function<void(std::string_view)>& append, Job& job) override;
    Findings readValues(CheckpointId id, const std::vector<ValuesRequest>& requests,
                        const ReadOptions& options, const ValuesSink& sink, Job& job) override;

    std::vector<SharedPair> declaredPairs(CheckpointId id, Job& job) override;
    PairSurvey surveyPairs(CheckpointId id, Job& job) override;
    Verdict judge(CheckpointId id, const SharedPair& pair, Job& job) override;
    Findings check(CheckpointId id, Job& job) override;
    Diff diff(CheckpointId first, CheckpointId second, const std::vector<std::string>& names,
              Job& job) override;

    RunLocation locateRun(const fs::path& path, const OpenOptions& options, Job& job) override;
    std::vector<RunSummary> findRuns(const fs::path& folder, Job& job) override;
    Run listRun(const RunLocation& location, Job& job) override;
    std::vector<KnownExport> findExports(const Run& run, const std::vector<fs::path>& folders,
                                         Job& job) override;
    History history(History known, Overview::Effort effort, Job& job,
                    const HistoryListener& listener) override;

    // These are in remote_exports.cpp.
    using BeforeWriting = std::function<void(const Findings&)>;
    ExportPreview previewExport(CheckpointId id, const ExportOptions& options, Job& job) override;
    /// If this very export is running there already, it follows that.
    ExportReport runExport(CheckpointId id, const ExportOptions& options, Job& job,
                           const BeforeWriting& beforeWriting) override;
    std::vector<ExportRecord> unseenExports(Job& job);
    ExportReport followExport(const RemoteExport& unseen, Job& job, const BeforeWriting& beforeWriting);
    std::vector<TieFate> examineTies(const ExportReport& report, Job& job) override;

    Shipment planShipment(CheckpointId id, const ShipmentOrder& order, Job& job) override;
    Seal sendShipment(CheckpointId id, const ShipmentOrder& order, const ShipmentWish& wish,
                      const PartSink& sink, Job& job) override;
    ExportPreview previewArrival(const Shipment& shipment, const ExportOptions& options, Job& job) override;
    ExportReport receiveShipment(const Shipment& shipment, const ExportOptions& options,
                                 const Courier& courier, Job& job) override;

private:
    struct Opened {
        Counts counts;
        SaveAddress source;
        std::string title;
    };

    Opened opened(CheckpointId id);
    Connection::Handling<ExportReport> handlingOfExport(const BeforeWriting& beforeWriting);
    void markSeen(const RemoteExport& request);
    ExportReport seeToItsEnd(const RemoteExport& request, const std::function<ExportReport()>& await);

    Connection connection_;
    std::mutex mutex_;
    std::map<CheckpointId, Opened> opened_;
};

}  // namespace lens::remote
