#include "ui/bridge/run_watch.h"

#include <algorithm>

#include "core/base/paths.h"
#include "core/values/address.h"
#include "ui/bridge/examination.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

bool haveSameSteps(const Run& a, const Run& b) {
    return std::ranges::equal(a.steps, b.steps, [](const RunStep& one, const RunStep& other) {
        return one.name == other.name && one.stamp == other.stamp && one.isInProgress == other.isInProgress;
    });
}

}  // namespace

RunWatch::RunWatch() {
    poll_.setSingleShot(true);
    connect(&poll_, &QTimer::timeout, this, &RunWatch::refresh);
    for (JobRunner* runner : {&lister_, &reader_}) {
        connect(runner, &JobRunner::failed, this, [this](const Finding& fault) {
            if (!location_) forget();
            if (history_) {  // its exports may be gone by now, and must not speak for deleting a step
                Run run = history_->run;
                run.exports.clear();
                history_ = std::make_shared<const History>(History::of(std::move(run), *history_));
            }
            fault_ = toQt(fault.message);
            pollLater();
            emit changed();
        });
    }
    connect(&reader_, &JobRunner::cancelled, this, [this] {
        wantsAll_ = false;
        readOn();
    });
}

void RunWatch::follow(const OpenCheckpointPtr& checkpoint) {
    const CheckpointInfo& info = checkpoint->info();
    service_ = checkpoint->sharedService();
    location_.reset();
    const bool mayBeSameRun = history_ && liesBelow(info.location.path, history_->run.location.folder);
    if (!mayBeSameRun) forget();
    // At once, as a trainer may have deleted this step by the time that a page is shown.
    const auto locate = [service = service_, path = info.location.given, options = info.openedWith](
                            Job& job) { return service->locateRun(path, options, job); };
    lister_.run(locate, [this](RunLocation location) {
        if (history_ && history_->run.location != location) forget();
        location_ = std::move(location);
        refresh();
    });
}

void RunWatch::forget() {
    reader_.abandon();
    ++reading_;
    history_.reset();
    wantsAll_.reset();
    fault_.clear();
    emit changed();
}

void RunWatch::setExportFolders(const QStringList& folders) {
    exportFolders_.resize(folders.size());
    std::ranges::transform(folders, exportFolders_.begin(), toPath);
    refresh();
}

void RunWatch::setShown(bool isShown) {
    if (std::exchange(isShown_, isShown) != isShown) refresh();
}

void RunWatch::refresh() {
    if (!isShown_ || !location_) return;
    poll_.stop();
    listingTime_.start();
    std::vector<fs::path> folders = exportFolders_;
    // Looking for receipts is no reason to log in anywhere.
    std::erase_if(folders, [this](const fs::path& folder) {
        return isRemote(folder) && machineOf(folder) != machineOf(location_->folder);
    });
    const auto list = [service = service_, location = *location_, folders](Job& job) {
        Run run = service->listRun(location, job);
        run.exports = service->findExports(run, folders, job);
        return run;
    };
    lister_.run(list, [this](Run run) { takeListing(std::move(run)); });
}

/// A run on a slow file system is asked less often.
void RunWatch::pollLater() {
    constexpr qint64 kShortestPause = 2000;
    constexpr qint64 kPausePerWork = 20;
    const qint64 work = listingTime_.isValid() ? listingTime_.elapsed() : 0;
    poll_.start(static_cast<int>(std::clamp(kPausePerWork * work, kShortestPause, 60 * kShortestPause)));
}

void RunWatch::takeListing(Run run) {
    if (const HistoryPtr before = history_) {
        for (const RunStep& step : before->run.steps) {
            if (std::ranges::count(run.steps, step.name, &RunStep::name) == 0) emit stepVanished(step.root);
        }
    }
    pollLater();
    fault_.clear();
    hasUnreadChanges_ = hasUnreadChanges_ || !history_ || !haveSameSteps(history_->run, run);
    history_ = std::make_shared<const History>(History::of(std::move(run), history_ ? *history_ : History()));
    // A step that is being written changes all the time, and must not cut a long reading short.
    if (reader_.isBusy()) {
        emit changed();
    } else {
        readOn();
    }
}

void RunWatch::readOn() {
    if (std::exchange(hasUnreadChanges_, false)) {
        read(Overview::Effort::Quick);
    } else if (!history_->isExact() && wantsAll_.value_or(weightBytes() <= Examination::kCheapBytes)) {
        read(Overview::Effort::Exact);
    }
    emit changed();
}

void RunWatch::readAllWeights() {
    wantsAll_ = true;
    read(Overview::Effort::Exact);
    emit changed();
}

void RunWatch::read(Overview::Effort effort) {
    effort_ = effort;
    // The runner waits for its work before this object goes.
    const auto report = [this, reading = ++reading_](const History& sofar) {
        const auto take = [this, reading, sofar] {
            if (reading != reading_) return;
            takeHistory(sofar);
            emit changed();
        };
        QMetaObject::invokeMethod(this, take, Qt::QueuedConnection);
    };
    const auto work = [service = service_, known = history_, effort, report](Job& job) {
        return service->history(*known, effort, job, report);
    };
    reader_.run(work, [this](const History& history) {
        takeHistory(history);
        if (isShown_) {
            readOn();
        } else {
            emit changed();
        }
    });
    if (effort == Overview::Effort::Exact) emit readingBegan();
}

/// The steps may have been listed again since it began.
void RunWatch::takeHistory(const History& history) {
    history_ = std::make_shared<const History>(History::of(history_->run, history));
}

int64_t RunWatch::weightBytes() const {
    int64_t bytes = 0;
    for (const auto& trace : history_->steps) bytes += trace ? trace->weightBytes : 0;
    return bytes;
}

}  // namespace lens::ui
