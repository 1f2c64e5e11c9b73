#pragma once

#include <QObject>
#include <QThreadPool>
#include <functional>
#include <memory>
#include <stop_token>

#include "core/base/finding.h"
#include "core/base/job.h"

namespace lens::ui {

/// Runs work off the GUI thread and brings its outcome back. A new request cancels the one before, whose
/// answer is then dropped. Each runner has its own threads, so a preview never waits behind an export.
class JobRunner : public QObject {
    Q_OBJECT

public:
    JobRunner() = default;
    ~JobRunner() override;

    /// Calls `work(job)` on a worker, then `done(result)` on the GUI thread. `work` must own all that it
    /// uses.
    template <class Work, class Done>
    void run(Work work, Done done) {
        start([work = std::move(work), done = std::move(done)](Job& job) -> std::function<void()> {
            auto result = std::make_shared<std::invoke_result_t<Work, Job&>>(work(job));
            return [done, result] { done(std::move(*result)); };
        });
    }

    /// Asks the work to stop. Its outcome still arrives, as it may have been past stopping.
    void cancel() { stop_.request_stop(); }
    bool wasAskedToStop() const { return stop_.stop_requested(); }
    /// Cancels, and wants no answer.
    void abandon();
    bool isBusy() const { return isBusy_; }

signals:
    void progressed(const lens::Progress& progress);
    void failed(const lens::Finding& failure);
    void cancelled();

private:
    using Errand = std::function<std::function<void()>(Job&)>;

    void start(Errand errand);
    void deliver(quint64 request, std::function<void()> call);

    QThreadPool threads_;
    std::stop_source stop_;
    quint64 request_ = 0;
    bool isBusy_ = false;
};

}  // namespace lens::ui
