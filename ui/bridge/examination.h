#pragma once

#include "ui/bridge/job_runner.h"
#include "ui/bridge/readings.h"

namespace lens::ui {

/// Looks ever deeper into the open checkpoint: samples at once, all weights if that is cheap or wanted, a
/// full check on request. The pages show its readings.
class Examination : public QObject {
    Q_OBJECT

public:
    /// A few seconds from a local disk.
    static constexpr int64_t kCheapBytes = 6'000'000'000;

    void begin(DocumentPtr document);
    void readAllWeights();
    void check();
    /// From samples, and then of all weights if that is cheap; or of all at once.
    void measureRounding(Precision precision, Overview::Effort effort);
    /// What a page came across; a full check finds it too.
    void setDrifts(Findings drifts);
    void setChanges(std::shared_ptr<const Changes> changes);

    /// Null until it has begun.
    const ReadingsPtr& readings() const { return readings_; }
    JobRunner& sampler() { return sampler_; }
    JobRunner& reader() { return reader_; }
    JobRunner& checker() { return checker_; }
    JobRunner& rounder() { return rounder_; }

signals:
    void changed();
    void readingBegan();
    void checkBegan();
    void roundingBegan();

private:
    void askForOverview(JobRunner& runner, Overview::Effort effort);
    void publish();

    DocumentPtr document_;
    std::shared_ptr<const Overview> overview_;
    std::shared_ptr<const Findings> checked_;
    std::shared_ptr<const Changes> changes_;
    std::shared_ptr<const RoundingErrors> rounding_;
    Findings drifts_;
    ReadingsPtr readings_;
    JobRunner sampler_;
    JobRunner reader_;
    JobRunner checker_;
    JobRunner rounder_;
    JobRunner publisher_;
};

}  // namespace lens::ui
