#include <atomic>
#include <map>
#include <mutex>

#include "core/analysis/check.h"
#include "core/analysis/diff.h"
#include "core/analysis/health/health.h"
#include "core/analysis/holdings.h"
#include "core/analysis/overview.h"
#include "core/analysis/picture.h"
#include "core/analysis/rounding.h"
#include "core/analysis/shard_map.h"
#include "core/analysis/shared_weights.h"
#include "core/analysis/sheets.h"
#include "core/analysis/singular_values.h"
#include "core/analysis/statistics.h"
#include "core/base/error.h"
#include "core/export/arrival.h"
#include "core/export/exporter.h"
#include "core/export/known_exports.h"
#include "core/export/preview.h"
#include "core/export/sending.h"
#include "core/io/folder.h"
#include "core/layouts/open.h"
#include "core/layouts/run/folder.h"
#include "core/layouts/run/listing.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/service/local/describe.h"
#include "core/service/local/history_reader.h"
#include "core/service/local/measure_cache.h"
#include "core/service/local/read_values.h"
#include "core/service/site.h"
#include "core/transform/counterparts.h"

namespace lens {
namespace {

class LocalService final : public Site {
public:
    explicit LocalService(Host host) : host_(std::move(host)), cache_(host_.cacheFolder) {}

    CheckpointInfo open(const fs::path& path, const OpenOptions& options, Job& job) override {
        const CheckpointPtr checkpoint = openCheckpoint(path, options, job);
        const CheckpointId id{++opened_};
        CheckpointInfo info = describe(*checkpoint, id, options);
        const std::scoped_lock lock(mutex_);
        checkpoints_[id] = {checkpoint, std::make_shared<ChecksumSchedule>()};
        return info;
    }

    void close(CheckpointId id) noexcept override {
        const std::scoped_lock lock(mutex_);
        checkpoints_.erase(id);
    }

    FolderListing listFolder(const fs::path& path, Job& job) override {
        FolderListing listing{tidyPath(path)};
        while (!isFolder(listing.folder) && listing.folder.has_relative_path())
            listing.folder = listing.folder.parent_path();
        for (std::string& name : lens::listFolder(listing.folder)) {
            job.throwIfCancelled();
            if (name.starts_with('.')) continue;
            (isFolder(listing.folder / name) ? listing.folders : listing.files).push_back(std::move(name));
        }
        return listing;
    }

    bool areSame(const fs::path& one, const fs::path& other, Job& /*job*/) override {
        std::error_code isGone;
        return fs::equivalent(one, other, isGone);
    }

    std::vector<TensorInfo> listTensors(CheckpointId id, Job& /*job*/) override {
        const CheckpointPtr checkpoint = find(id);
        std::vector<TensorInfo> tensors;
        tensors.reserve(checkpoint->tensors.size());
        for (const Tensor& tensor : checkpoint->tensors) tensors.push_back(describe(tensor));
        return tensors;
    }

    std::vector<FileShare> fileShares(CheckpointId id, const std::vector<int>& among, Job& job) override {
        return sharesOfFiles(*find(id), among, job);
    }

    std::vector<Slice> slicesIn(CheckpointId id, int file, const std::vector<int>& among, Job& job) override {
        return slicesInFile(*find(id), file, among, job);
    }

    std::vector<int> tensorsIn(CheckpointId id, const std::vector<int>& files, const std::vector<int>& among,
                               Job& job) override {
        return tensorsInFiles(*find(id), files, among, job);
    }

    std::vector<ShardBar> shardMap(CheckpointId id, const Findings& findings, Job& job) override {
        return mapShards(*find(id), findings, job);
    }

    Overview overview(CheckpointId id, Overview::Effort effort, Job& job) override {
        const CheckpointPtr checkpoint = find(id);
        Overview overview{.isExact = true};
        if (auto cached = cache_.find(*checkpoint)) {
            overview.tensors = std::move(*cached);
        } else if (effort == Overview::Effort::Exact) {
            overview.tensors = measureTensors(*checkpoint, job);
            checkpoint->verifyUnchanged();
            cache_.keep(*checkpoint, overview.tensors);
        } else {
            overview = {.tensors = sampleTensors(*checkpoint, job)};
        }
        overview.findings = judgeHealth(*checkpoint, overview.tensors);
        return overview;
    }

    RoundingErrors roundingErrors(CheckpointId id, Precision precision, Overview::Effort effort,
                                  Job& job) override {
        return measureRounding(*find(id), precision, effort, job);
    }

    Measurement measure(const TensorRef& tensor, bool mayBeSampled, Job& job) override {
        const SourcePtr whole = sourceOf(tensor);
        const SourcePtr source = mayBeSampled ? thinnedOut(whole) : whole;
        job.beginPhase("Measuring", 2 * source->bytes());
        const Statistics statistics = statisticsOf(*source, job);
        return {statistics, histogramOf(*source, statistics, job), source != whole};
    }

    Picture picture(const Subject& subject, const PictureRequest& request, Job& job) override {
        const CheckpointPtr holder = subject.minus ? nullptr : find(subject.tensor.checkpoint);
        return pictureOf(*sourceOf(subject), request, job, holder.get());
    }

    SingularValues singularValues(const Subject& subject, Job& job) override {
        return singularValuesOf(*sourceOf(subject), job);
    }

    std::vector<std::string> cellTexts(const Subject& subject, const SheetRegion& region,
                                       Job& /*job*/) override {
        return textsOfCells(*sourceOf(subject), region);
    }

    void saveValues(const Subject& subject, int64_t sheet, const fs::path& file, Job& job) override {
        replaceFile(file, [&](const Append& append) { streamValues(subject, sheet, file, append, job); });
    }

    void streamValues(const Subject& subject, int64_t sheet, const std::string& fileName,
                      const Append& append, Job& job) override {
        writeValues(*sourceOf(subject), sheet, fileName, append, job);
    }

    Findings readValues(CheckpointId id, const std::vector<ValuesRequest>& requests,
                        const ReadOptions& options, const ValuesSink& sink, Job& job) override {
        const Opened opened = entryOf(id);
        return readProvenValues(*opened.checkpoint, *opened.checksums, requests, options, sink, job);
    }

    std::vector<SharedPair> declaredPairs(CheckpointId id, Job& /*job*/) override {
        return lens::declaredPairs(*find(id));
    }

    PairSurvey surveyPairs(CheckpointId id, Job& job) override { return lens::surveyPairs(*find(id), job); }

    Verdict judge(CheckpointId id, const SharedPair& pair, Job& job) override {
        return lens::judge(pair.kind, *sourceOf(TensorRef{id, pair.first.key}),
                           *sourceOf(TensorRef{id, pair.second.key}), job);
    }

    Findings check(CheckpointId id, Job& job) override {
        const CheckpointPtr checkpoint = find(id);
        checkpoint->verifyUnchanged();  // or it would pass other weights than those that were opened
        return lens::check(*checkpoint, job,
                           [&](const auto& measures) { cache_.keep(*checkpoint, measures); });
    }

    Diff diff(CheckpointId first, CheckpointId second, const std::vector<std::string>& names,
              Job& job) override {
        const std::array sides{find(first), find(second)};
        Diff found = lens::diff(*sides[0], *sides[1], job, names);
        for (const CheckpointPtr& side : sides) side->verifyUnchanged();
        return found;
    }

    RunLocation locateRun(const fs::path& path, const OpenOptions& options, Job& /*job*/) override {
        return lens::locateRun(path, options);
    }

    std::vector<RunSummary> findRuns(const fs::path& folder, Job& job) override {
        return findRunsBelow(folder, job);
    }

    Run listRun(const RunLocation& location, Job& job) override { return listSteps(location, job); }

    std::vector<KnownExport> findExports(const Run& run, const std::vector<fs::path>& folders,
                                         Job& job) override {
        return findKnownExports(run, folders, job);
    }

    History history(History known, Overview::Effort effort, Job& job,
                    const HistoryListener& listener) override {
        return readHistory(std::move(known), effort, cache_, job, listener);
    }

    ExportPreview previewExport(CheckpointId id, const ExportOptions& options, Job& job) override {
        return previewOf(planExport(find(id), options, job, Planning::ForPreview));
    }

    ExportReport runExport(CheckpointId id, const ExportOptions& options, Job& job,
                           const std::function<void(const Findings&)>& beforeWriting) override {
        const ExportPlan plan = planExport(find(id), options, job);
        if (beforeWriting) beforeWriting(findingsBeforeExport(plan));
        ExportReport report{.contents = plan.contents(), .ties = plan.ties};
        report.result = lens::runExport(plan, job, host_);
        return report;
    }

    std::vector<TieFate> examineTies(const ExportReport& report, Job& job) override {
        if (report.ties.empty()) return {};
        const CheckpointPtr written =
            openCheckpoint(report.contents.folder / report.contents.entryFile, {}, job);
        std::vector<TieFate> fates;
        fates.reserve(report.ties.size());
        for (const ExportedTie& tie : report.ties)
            fates.push_back(fateOfTie(*written, tie.alias, tie.owner, job));
        return fates;
    }

    Shipment planShipment(CheckpointId id, const ShipmentOrder& order, Job& job) override {
        return shipmentOf(lens::planShipment(find(id), order, job));
    }

    Seal sendShipment(CheckpointId id, const ShipmentOrder& order, const ShipmentWish& wish,
                      const PartSink& sink, Job& job) override {
        return lens::sendShipment(lens::planShipment(find(id), order, job), wish, sink, job);
    }

    ExportPreview previewArrival(const Shipment& shipment, const ExportOptions& options,
                                 Job& /*job*/) override {
        return lens::previewArrival(shipment, options);
    }

    ExportReport receiveShipment(const Shipment& shipment, const ExportOptions& options,
                                 const Courier& courier, Job& job) override {
        return lens::receiveShipment(shipment, options, courier, job, host_);
    }

private:
    struct Opened {
        CheckpointPtr checkpoint;
        std::shared_ptr<ChecksumSchedule> checksums;
    };

    CheckpointPtr find(CheckpointId id) { return entryOf(id).checkpoint; }

    Opened entryOf(CheckpointId id) {
        const std::scoped_lock lock(mutex_);
        const auto entry = checkpoints_.find(id);
        if (entry == checkpoints_.end())
            throw Error(Code::NotFound, "That checkpoint is no longer open. Open it again.");
        return entry->second;
    }

    SourcePtr sourceOf(const TensorRef& tensor) {
        const CheckpointPtr checkpoint = find(tensor.checkpoint);
        if (const std::optional<Rounding>& rounding = tensor.rounding) {
            const std::string& name = tensor.key.name;
            const SourcePtr rounded = roundedWeightsOf(*checkpoint, name, rounding->precision);
            return picked(
                rounding->isDifference ? difference(checkpoint->sourceOf({name}), rounded) : rounded,
                tensor.key.picks);
        }
        if (tensor.spelledLike) {
            for (const Item& item :
                 respelledFor(*find(*tensor.spelledLike), *checkpoint).value_or(StateDict())) {
                if (item.name == tensor.key.name) return picked(item.source, tensor.key.picks);
            }
        }
        return checkpoint->sourceOf(tensor.key);
    }

    SourcePtr sourceOf(const Subject& subject) {
        SourcePtr source = sourceOf(subject.tensor);
        if (!subject.minus) return source;
        const SourcePtr subtracted = sourceOf(*subject.minus);
        if (subtracted->shape() != source->shape()) {
            throw Error(Code::BadUsage, "Tensors of the shapes {} and {} have no difference to show.",
                        formatShape(source->shape()), formatShape(subtracted->shape()));
        }
        return difference(subtracted, source);
    }

    Host host_;
    MeasureCache cache_;
    std::mutex mutex_;
    std::map<CheckpointId, Opened> checkpoints_;
    std::atomic<int> opened_ = 0;
};

}  // namespace

SitePtr makeLocalSite(Host host) {
    return std::make_shared<LocalService>(std::move(host));
}

ServicePtr makeLocalService(Host host) {
    return makeLocalSite(std::move(host));
}

}  // namespace lens
