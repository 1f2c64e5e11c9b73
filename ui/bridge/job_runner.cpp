#include "ui/bridge/job_runner.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/error.h"

namespace lens::ui {

JobRunner::~JobRunner() {
    cancel();
    threads_.waitForDone();
}

void JobRunner::abandon() {
    cancel();
    ++request_;
    isBusy_ = false;
}

void JobRunner::start(Errand errand) {
    abandon();
    stop_ = {};
    isBusy_ = true;
    threads_.start([this, errand = std::move(errand), request = request_, stop = stop_.get_token()] {
        // On Linux this is per thread, and the job's threads inherit it: the GUI thread then never waits for
        // a core.
        constexpr int kYielding = 10;
        setpriority(PRIO_PROCESS, gettid(), kYielding);
        std::function<void()> outcome;
        try {
            Job job(stop, [&](const Progress& progress) {
                deliver(request, [this, progress] { emit progressed(progress); });
            });
            job.throwIfCancelled();
            outcome = errand(job);
        } catch (const Cancelled&) {
            outcome = [this] { emit cancelled(); };
        } catch (const std::exception& error) {
            outcome = [this, failure = findingOf(error)] { emit failed(failure); };
        }
        deliver(request, [this, outcome = std::move(outcome)] {
            isBusy_ = false;
            outcome();
        });
        // Each worker has a heap of its own, which would otherwise keep what opening or planning once needed.
        malloc_trim(0);
    });
}

void JobRunner::deliver(quint64 request, std::function<void()> call) {
    const auto callIfCurrent = [this, request, call = std::move(call)] {
        if (request == request_) call();
    };
    QMetaObject::invokeMethod(this, callIfCurrent, Qt::QueuedConnection);
}

}  // namespace lens::ui
