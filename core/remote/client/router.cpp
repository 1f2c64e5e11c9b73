#include "core/io/output_file.h"
#include "core/remote/client/shipping.h"
#include "core/values/address.h"

namespace lens::remote {
namespace {

void requireOn(const std::string& machine, const fs::path& path) {
    if (!path.empty() && Address::of(path).machine != machine) throwOtherHost(path, machine);
}

/// Before any login, so that a slip costs no one-time code.
void requireOneMachine(const fs::path& path, const OpenOptions& options) {
    const std::string machine = Address::of(path).machine;
    requireOn(machine, options.tensorParallelRules);
    for (const fs::path& folder : options.alsoFolders) requireOn(machine, folder);
}

class SiteRouter final : public Router {
public:
    SiteRouter(Host host, RemoteAccess access) : sites_(std::move(host), std::move(access)) {}

    CheckpointInfo open(const fs::path& path, const OpenOptions& options, Job& job) override {
        requireOneMachine(path, options);
        return sites_.open(path, options, job);
    }

    void close(CheckpointId id) noexcept override { sites_.close(id); }

    FolderListing listFolder(const fs::path& path, Job& job) override {
        return sites_.of(path, job, Sites::Retry::Yes)->listFolder(path, job);
    }

    bool areSame(const fs::path& one, const fs::path& other, Job& job) override {
        return Address::of(one).machine == Address::of(other).machine &&
               sites_.of(one, job)->areSame(one, other, job);
    }

    std::vector<TensorInfo> listTensors(CheckpointId id, Job& job) override {
        return sites_.of(id)->listTensors(id, job);
    }

    std::vector<FileShare> fileShares(CheckpointId id, const Numbers& among, Job& job) override {
        return sites_.of(id)->fileShares(id, among, job);
    }

    std::vector<Slice> slicesIn(CheckpointId id, int file, const Numbers& among, Job& job) override {
        return sites_.of(id)->slicesIn(id, file, among, job);
    }

    Numbers tensorsIn(CheckpointId id, const Numbers& files, const Numbers& among, Job& job) override {
        return sites_.of(id)->tensorsIn(id, files, among, job);
    }

    std::vector<ShardBar> shardMap(CheckpointId id, const Findings& findings, Job& job) override {
        return sites_.of(id)->shardMap(id, findings, job);
    }

    Overview overview(CheckpointId id, Overview::Effort effort, Job& job) override {
        return sites_.of(id)->overview(id, effort, job);
    }

    RoundingErrors roundingErrors(CheckpointId id, Precision precision, Overview::Effort effort,
                                  Job& job) override {
        return sites_.of(id)->roundingErrors(id, precision, effort, job);
    }

    Measurement measure(const TensorRef& tensor, bool mayBeSampled, Job& job) override {
        return sites_.of(tensor.checkpoint)->measure(tensor, mayBeSampled, job);
    }

    Picture picture(const Subject& subject, const PictureRequest& request, Job& job) override {
        return siteOf(subject)->picture(subject, request, job);
    }

    SingularValues singularValues(const Subject& subject, Job& job) override {
        return siteOf(subject)->singularValues(subject, job);
    }

    std::vector<std::string> cellTexts(const Subject& subject, const SheetRegion& region, Job& job) override {
        return siteOf(subject)->cellTexts(subject, region, job);
    }

    void saveValues(const Subject& subject, int64_t sheet, const fs::path& file, Job& job) override {
        const SitePtr site = siteOf(subject);
        if (isRemote(file)) {
            requireOn(sites_.machineOf(subject.tensor.checkpoint), file);
            return site->saveValues(subject, sheet, file, job);
        }
        replaceFile(file,
                    [&](const Append& append) { site->streamValues(subject, sheet, file, append, job); });
    }

    Findings readValues(CheckpointId id, const std::vector<ValuesRequest>& requests,
                        const ReadOptions& options, const ValuesSink& sink, Job& job) override {
        return sites_.of(id)->readValues(id, requests, options, sink, job);
    }

    std::vector<SharedPair> declaredPairs(CheckpointId id, Job& job) override {
        return sites_.of(id)->declaredPairs(id, job);
    }

    PairSurvey surveyPairs(CheckpointId id, Job& job) override { return sites_.of(id)->surveyPairs(id, job); }

    Verdict judge(CheckpointId id, const SharedPair& pair, Job& job) override {
        return sites_.of(id)->judge(id, pair, job);
    }

    Findings check(CheckpointId id, Job& job) override { return sites_.of(id)->check(id, job); }

    Diff diff(CheckpointId first, CheckpointId second, const std::vector<std::string>& names,
              Job& job) override {
        if (sites_.machineOf(first) != sites_.machineOf(second)) {
            throw Error(
                Code::OtherHost,
                "One side is on {} and the other on {}, but a comparison reads both on one machine. Copy one "
                "of them over; an export that came from a host can be checked against its receipt instead.",
                nameOfMachine(sites_.machineOf(first)), nameOfMachine(sites_.machineOf(second)));
        }
        return sites_.of(first)->diff(first, second, names, job);
    }

    RunLocation locateRun(const fs::path& path, const OpenOptions& options, Job& job) override {
        requireOneMachine(path, options);
        return sites_.of(path, job)->locateRun(path, options, job);
    }

    std::vector<RunSummary> findRuns(const fs::path& folder, Job& job) override {
        return sites_.of(folder, job)->findRuns(folder, job);
    }

    Run listRun(const RunLocation& location, Job& job) override {
        return sites_.of(location.folder, job)->listRun(location, job);
    }

    std::vector<KnownExport> findExports(const Run& run, const std::vector<fs::path>& folders,
                                         Job& job) override {
        std::map<std::string, std::vector<fs::path>> byMachine;
        for (const fs::path& folder : folders) byMachine[Address::of(folder).machine].push_back(folder);
        const std::string own = Address::of(run.location.folder).machine;
        std::vector<KnownExport> all =
            sites_.of(run.location.folder, job)->findExports(run, byMachine[own], job);
        byMachine.erase(own);

        Run namesAlone;
        for (const RunStep& step : run.steps) namesAlone.steps.push_back({step.name});
        for (const auto& [machine, its] : byMachine) {
            for (KnownExport& known : sites_.of(its[0], job)->findExports(namesAlone, its, job))
                all.push_back(std::move(known));
        }
        return all;
    }

    History history(History known, Overview::Effort effort, Job& job,
                    const HistoryListener& listener) override {
        const SitePtr site = sites_.of(known.run.location.folder, job);
        return site->history(std::move(known), effort, job, listener);
    }

    ExportPreview previewExport(CheckpointId id, const ExportOptions& options, Job& job) override {
        if (staysOnItsMachine(id, options)) return sites_.of(id)->previewExport(id, options, job);
        return Shipping(sites_, id, options, job).preview();
    }

    ExportReport runExport(CheckpointId id, const ExportOptions& options, Job& job,
                           const std::function<void(const Findings&)>& beforeWriting) override {
        if (staysOnItsMachine(id, options)) return sites_.of(id)->runExport(id, options, job, beforeWriting);
        Shipping shipping(sites_, id, options, job);
        if (beforeWriting) beforeWriting(shipping.findings());
        return shipping.run();
    }

    std::vector<TieFate> examineTies(const ExportReport& report, Job& job) override {
        return sites_.of(report.contents.folder, job)->examineTies(report, job);
    }

    std::vector<RemoteExport> unseenExports(const fs::path& place, Job& job) override {
        if (!isRemote(place)) return {};
        std::vector<RemoteExport> unseen;
        for (ExportRecord& record :
             sites_.ofHost(Address::of(place).machine, job, Sites::Retry::No)->unseenExports(job))
            unseen.push_back(std::move(record.request));
        return unseen;
    }

    ExportReport followExport(const RemoteExport& unseen, Job& job) override {
        const std::string machine = Address::of(unseen.options.destination).machine;
        return sites_.ofHost(machine, job, Sites::Retry::No)->followExport(unseen, job, {});
    }

    void leaveIdleHosts() override { sites_.leaveIdleHosts(); }
    void disconnect() override { sites_.disconnect(); }

private:
    SitePtr siteOf(const Subject& subject) { return sites_.of(subject.tensor.checkpoint); }

    bool staysOnItsMachine(CheckpointId id, const ExportOptions& options) {
        const std::string machine = sites_.machineOf(id);
        requireOn(machine, options.base);
        return options.destination.empty() || Address::of(options.destination).machine == machine;
    }

    Sites sites_;
};

}  // namespace
}  // namespace lens::remote

namespace lens {

RouterPtr makeRouter(Host host, RemoteAccess access) {
    return std::make_shared<remote::SiteRouter>(std::move(host), std::move(access));
}

}  // namespace lens
