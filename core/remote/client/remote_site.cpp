#include "core/remote/client/remote_site.h"

#include <algorithm>

#include "core/base/range_set.h"

namespace lens::remote {
namespace {

/// Throws if the news is not of that history.
void takeNews(HistoryNews news, History& history) {
    demand(news.steps.size() == history.steps.size(), "news of each step");
    for (size_t step = 0; step < news.steps.size(); ++step) {
        if (news.steps[step]) history.steps[step] = std::move(news.steps[step]);
    }
    history.tensors = std::move(news.tensors);
    history.findings = std::move(news.findings);
    history.confirmations = std::move(news.confirmations);
    checkHistory(history);
}

/// The host has read what it could. An export on another machine that would have to be read stays unproven.
void giveUpOnUnreadExports(History& history) {
    for (size_t step = 0; step < history.steps.size(); ++step) {
        for (const KnownExport& known : history.exportsOf(step)) {
            if (known.isUnread)
                history.confirmations[{history.run.steps[step].stamp, known.stamp}] =
                    Confirmation::Unconfirmed;
        }
    }
}

}  // namespace

RemoteSite::Opened RemoteSite::opened(CheckpointId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = opened_.find(id);
    if (found == opened_.end())
        throw Error(Code::NotFound, "That checkpoint is no longer open. Open it again.");
    return found->second;
}

bool RemoteSite::hasOpenCheckpoints() {
    const std::scoped_lock lock(mutex_);
    return !opened_.empty();
}

CheckpointInfo RemoteSite::open(const fs::path& path, const OpenOptions& options, Job& job) {
    CheckpointInfo info = connection_.ask(kOpen, {checkInfo}, job, path, options);
    const Location& location = info.location;
    const std::scoped_lock lock(mutex_);
    opened_[info.id] = {
        Counts::of(info), {location.path, info.openedWith}, location.runName() + " / " + location.stepName()};
    return info;
}

void RemoteSite::close(CheckpointId id) noexcept {
    const std::scoped_lock lock(mutex_);
    if (opened_.erase(id) > 0) connection_.close(id);
}

FolderListing RemoteSite::listFolder(const fs::path& path, Job& job) {
    return connection_.ask(kListFolder, {checkListing}, job, path);
}

bool RemoteSite::areSame(const fs::path& one, const fs::path& other, Job& job) {
    return connection_.ask(kAreSame, {}, job, one, other);
}

std::vector<TensorInfo> RemoteSite::listTensors(CheckpointId id, Job& job) {
    return connection_.ask(kListTensors, {std::bind_front(checkTensors, opened(id).counts)}, job, id);
}

std::vector<FileShare> RemoteSite::fileShares(CheckpointId id, const Numbers& among, Job& job) {
    return connection_.ask(kFileShares, {std::bind_front(checkShares, opened(id).counts)}, job, id, among);
}

std::vector<Slice> RemoteSite::slicesIn(CheckpointId id, int file, const Numbers& among, Job& job) {
    return connection_.ask(kSlicesIn, {std::bind_front(checkSlices, opened(id).counts)}, job, id, file,
                           among);
}

Numbers RemoteSite::tensorsIn(CheckpointId id, const Numbers& files, const Numbers& among, Job& job) {
    return connection_.ask(kTensorsIn, {std::bind_front(checkTensorNumbers, opened(id).counts)}, job, id,
                           files, among);
}

std::vector<ShardBar> RemoteSite::shardMap(CheckpointId id, const Findings& findings, Job& job) {
    return connection_.ask(kShardMap, {std::bind_front(checkBars, opened(id).counts)}, job, id, findings);
}

Overview RemoteSite::overview(CheckpointId id, Overview::Effort effort, Job& job) {
    return connection_.ask(kOverview, {std::bind_front(checkOverview, opened(id).counts)}, job, id, effort);
}

RoundingErrors RemoteSite::roundingErrors(CheckpointId id, Precision precision, Overview::Effort effort,
                                          Job& job) {
    return connection_.ask(kRoundingErrors, {std::bind_front(checkRoundingErrors, opened(id).counts)}, job,
                           id, precision, effort);
}

Measurement RemoteSite::measure(const TensorRef& tensor, bool mayBeSampled, Job& job) {
    return connection_.ask(kMeasure, {checkMeasurement}, job, tensor, mayBeSampled);
}

Picture RemoteSite::picture(const Subject& subject, const PictureRequest& request, Job& job) {
    return connection_.ask(kPicture, {std::bind_front(checkPicture, request)}, job, subject, request);
}

SingularValues RemoteSite::singularValues(const Subject& subject, Job& job) {
    const auto hasSome = [](const SingularValues& found) {
        demand(!found.values.empty(), "a singular value");
    };
    try {
        return connection_.ask(kSingularValues, {hasSome}, job, subject);
    } catch (const Error& error) {
        if (error.code() != Code::NoLibtorch) throw;
        throw error.withLines(
            fmt::format("Install this version's full package on {}, with its shardlens-cli on the PATH.",
                        connection_.route().machine));
    }
}

std::vector<std::string> RemoteSite::cellTexts(const Subject& subject, const SheetRegion& region, Job& job) {
    const auto fillsRegion = [&cells = region.cells](const std::vector<std::string>& texts) {
        demand(std::ssize(texts) == cells.rows.count * cells.columns.count, "a text for each cell");
    };
    return connection_.ask(kCellTexts, {fillsRegion}, job, subject, region);
}

void RemoteSite::saveValues(const Subject& subject, int64_t sheet, const fs::path& file, Job& job) {
    connection_.ask(kSaveValues, {.onCancel = Exchange::OnCancel::Wait}, job, subject, sheet, file);
}

void RemoteSite::streamValues(const Subject& subject, int64_t sheet, const std::string& fileName,
                              const std::function<void(std::string_view)>& append, Job& job) {
    int64_t taken = 0;
    const auto take = [&](int /*file*/, int64_t offset, std::span<const std::byte> bytes) {
        demand(offset == std::exchange(taken, taken + std::ssize(bytes)), "a file's bytes in their order");
        append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    };
    connection_.ask(kStreamValues, {.part = take}, job, subject, sheet, fileName);
}

Findings RemoteSite::readValues(CheckpointId id, const std::vector<ValuesRequest>& requests,
                                const ReadOptions& options, const ValuesSink& sink, Job& job) {
    std::vector<RangeSet> arrived(requests.size());
    const auto take = [&](int request, int64_t offset, std::span<const std::byte> bytes) {
        const Range part{offset, std::ssize(bytes)};
        demand(request >= 0 && request < std::ssize(requests) && offset >= 0 &&
                   part.count <= requests[request].bytes - offset &&
                   arrived[request].gapsIn(part) == std::vector{part},
               "each of a tensor's bytes once");
        arrived[request].add(part);
        sink(request, offset, bytes);
    };
    const auto areWhole = [&](const Findings& /*warnings*/) {
        for (size_t i = 0; i < requests.size(); ++i)
            demand(arrived[i].gapsIn({0, requests[i].bytes}).empty(), "all of each tensor");
    };
    return connection_.ask(kReadValues, {.check = areWhole, .part = take}, job, id, requests, options);
}

std::vector<SharedPair> RemoteSite::declaredPairs(CheckpointId id, Job& job) {
    return connection_.ask(kDeclaredPairs, {checkPairs}, job, id);
}

PairSurvey RemoteSite::surveyPairs(CheckpointId id, Job& job) {
    return connection_.ask(kSurveyPairs, {[](const PairSurvey& survey) { checkPairs(survey.pairs); }}, job,
                           id);
}

Verdict RemoteSite::judge(CheckpointId id, const SharedPair& pair, Job& job) {
    return connection_.ask(kJudge, {}, job, id, pair);
}

Findings RemoteSite::check(CheckpointId id, Job& job) {
    return connection_.ask(kCheck, {}, job, id);
}

Diff RemoteSite::diff(CheckpointId first, CheckpointId second, const std::vector<std::string>& names,
                      Job& job) {
    return connection_.ask(kDiff, {checkDiff}, job, first, second, names);
}

RunLocation RemoteSite::locateRun(const fs::path& path, const OpenOptions& options, Job& job) {
    const auto hasFolder = [](const RunLocation& run) { demand(!run.folder.empty(), "a run's folder"); };
    return connection_.ask(kLocateRun, {hasFolder}, job, path, options);
}

std::vector<RunSummary> RemoteSite::findRuns(const fs::path& folder, Job& job) {
    return connection_.ask(kFindRuns, {checkRuns}, job, folder);
}

Run RemoteSite::listRun(const RunLocation& location, Job& job) {
    const auto isThatRun = [&location](const Run& run) {
        demand(run.location == location, "the run that was asked for");
        checkRun(run);
    };
    return connection_.ask(kListRun, {isThatRun}, job, location);
}

std::vector<KnownExport> RemoteSite::findExports(const Run& run, const std::vector<fs::path>& folders,
                                                 Job& job) {
    return connection_.ask(kFindExports, {}, job, {.location = run.location, .steps = run.steps}, folders);
}

History RemoteSite::history(History known, Overview::Effort effort, Job& job,
                            const HistoryListener& listener) {
    History asked = known;
    std::erase_if(asked.run.exports,
                  [this](const KnownExport& found) { return !connection_.codec().canSend(found.folder); });
    const auto takeNote = [&](Exchange& exchange, std::string_view payload) {
        takeNews(exchange.codec().decode<HistoryNews>(payload), known);
        if (listener) listener(known);
    };
    const auto takeLast = [&known](const HistoryNews& news) {
        takeNews(news, known);
        demand(std::ranges::count(known.steps, nullptr) == 0, "a trace of each step");
    };
    connection_.ask(kHistory, {takeLast, takeNote}, job, asked, effort, listener != nullptr);
    if (effort == Overview::Effort::Exact) giveUpOnUnreadExports(known);
    return known;
}

}  // namespace lens::remote
