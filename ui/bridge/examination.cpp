#include "ui/bridge/examination.h"

namespace lens::ui {
namespace {

/// All but a check's, which includes these.
Findings findingsSoFar(const Document& document, const Overview* overview, const Findings& drifts) {
    Findings findings = document.info().findings;
    append(findings, drifts);
    for (Finding finding : overview != nullptr ? overview->findings : Findings()) {
        if (!overview->isExact)
            finding.details.push_back(QObject::tr("This was seen in samples.").toStdString());
        findings.push_back(std::move(finding));
    }
    sortWorstFirst(findings);
    return findings;
}

}  // namespace

void Examination::begin(DocumentPtr document) {
    reader_.abandon();
    checker_.abandon();
    rounder_.abandon();
    document_ = std::move(document);
    overview_.reset();
    checked_.reset();
    changes_.reset();
    rounding_.reset();
    drifts_.clear();
    readings_ =
        std::make_shared<Readings>(Readings{.document = document_, .findings = document_->info().findings});
    askForOverview(sampler_, Overview::Effort::Quick);
    publish();
    emit changed();
}

void Examination::readAllWeights() {
    askForOverview(reader_, Overview::Effort::Exact);
    emit readingBegan();
}

void Examination::askForOverview(JobRunner& runner, Overview::Effort effort) {
    const auto ask = [document = document_, effort](Job& job) {
        return std::make_shared<const Overview>(document->service().overview(document->id(), effort, job));
    };
    runner.run(ask, [this](std::shared_ptr<const Overview> overview) {
        if (overview_ && overview_->isExact) return publish();
        overview_ = std::move(overview);
        publish();
        if (!overview_->isExact && !reader_.isBusy() && document_->info().totals.weightBytes <= kCheapBytes)
            readAllWeights();
    });
}

void Examination::check() {
    checker_.run([document = document_](Job& job) { return document->service().check(document->id(), job); },
                 [this](Findings findings) {
                     checked_ = std::make_shared<const Findings>(std::move(findings));
                     publish();
                     // The check has left its measures in the cache.
                     if (!overview_ || !overview_->isExact) askForOverview(sampler_, Overview::Effort::Quick);
                 });
    emit checkBegan();
}

void Examination::measureRounding(Precision precision, Overview::Effort effort) {
    if (rounding_ && rounding_->precision != precision) {
        rounding_.reset();
        publish();
    }
    if (rounding_ && rounding_->isExact) return;
    const auto ask = [document = document_, precision, effort](Job& job) {
        return std::make_shared<const RoundingErrors>(
            document->service().roundingErrors(document->id(), precision, effort, job));
    };
    rounder_.run(ask, [this, precision, effort](std::shared_ptr<const RoundingErrors> errors) {
        rounding_ = std::move(errors);
        publish();
        if (effort == Overview::Effort::Quick && document_->info().totals.weightBytes <= kCheapBytes)
            measureRounding(precision, Overview::Effort::Exact);
    });
    emit roundingBegan();
}

void Examination::setDrifts(Findings drifts) {
    drifts_ = std::move(drifts);
    publish();
}

void Examination::setChanges(std::shared_ptr<const Changes> changes) {
    if (changes == changes_) return;
    changes_ = std::move(changes);
    publish();
}

void Examination::publish() {
    using enum Readings::Depth;
    Readings next{.document = document_, .overview = overview_, .changes = changes_, .rounding = rounding_};
    if (overview_) next.depth = overview_->isExact ? Read : Sampled;
    if (checked_) next.depth = Checked;
    const auto complete = [next, checked = checked_, drifts = drifts_](Job& /*job*/) {
        auto readings = std::make_shared<Readings>(next);
        readings->findings = checked ? *checked : findingsSoFar(*next.document, next.overview.get(), drifts);
        readings->findTroubles();
        return readings;
    };
    publisher_.run(complete, [this](ReadingsPtr readings) {
        readings_ = std::move(readings);
        emit changed();
    });
}

}  // namespace lens::ui
