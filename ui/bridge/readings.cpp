#include "ui/bridge/readings.h"

#include <QObject>
#include <algorithm>
#include <cmath>

#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

/// Other warnings name tensors only to say whom they concern.
bool blamesItsTensors(const Finding& finding) {
    constexpr std::array kOfValues{Code::Outlier, Code::DeadRows, Code::NeverUpdated, Code::DriftedTie};
    return finding.severity == Severity::Error || std::ranges::count(kOfValues, finding.code) > 0;
}

std::optional<double> withNanLargest(std::optional<double> value) {
    return value && std::isnan(*value) ? HUGE_VAL : value;
}

}  // namespace

QString titleOf(Measure measure) {
    const QStringList titles{
        QObject::tr("Deviation"),     QObject::tr("Largest value"),      QObject::tr("Zeros"),
        QObject::tr("NaN and Inf"),   QObject::tr("Adam's update size"), QObject::tr("Change"),
        QObject::tr("Rounding error")};
    return titles[static_cast<int>(measure)];
}

QString shortTitleOf(Measure measure) {
    if (measure == Measure::Largest) return QObject::tr("Largest");
    if (measure == Measure::NonFinite) return QObject::tr("NaN, Inf");
    if (measure == Measure::Rounding) return QObject::tr("Rounding");
    return measure == Measure::UpdateSize ? QObject::tr("Update") : titleOf(measure);
}

QString explanationOf(Measure measure) {
    const QStringList texts{
        QObject::tr("The standard deviation of the weights"),
        QObject::tr("The weight that is farthest from zero"),
        QObject::tr("The share of weights that are exactly zero"),
        QObject::tr("The share of weights that are NaN or Inf"),
        QObject::tr("Adam's next step in learning rates, from samples"),
        QObject::tr("The norm of the change, over that of the side it is measured against"),
        QObject::tr("The norm of what an export's dtype changes, over that of the weights")};
    return texts[static_cast<int>(measure)];
}

QString formatMeasure(Measure measure, double value) {
    const bool isShare =
        measure == Measure::Zeros || measure == Measure::NonFinite || measure == Measure::Rounding;
    return isShare && value != 0 ? formatValue(100 * value, 3) + " %" : formatValue(value, 3);
}

std::optional<double> valueIn(const TensorMeasures& measures, Measure measure) {
    if (measure == Measure::Change || measure == Measure::Rounding) return std::nullopt;
    if (measure == Measure::UpdateSize) return withNanLargest(measures.updateSize);

    const Statistics& statistics = measures.statistics;
    if (statistics.count == 0) return std::nullopt;
    const auto shareOf = [&statistics](int64_t some) {
        return static_cast<double>(some) / static_cast<double>(statistics.count);
    };
    if (measure == Measure::Zeros) return shareOf(statistics.census.zeros);
    if (measure == Measure::NonFinite) return shareOf(statistics.census.nonFinite());
    if (statistics.finite.count == 0) return std::nullopt;
    return withNanLargest(measure == Measure::Deviation ? statistics.finite.deviation()
                                                        : statistics.finite.largest());
}

std::optional<double> Readings::valueOf(int tensor, Measure measure) const {
    if (measure == Measure::Change) return changes ? withNanLargest((*changes)[tensor]) : std::nullopt;
    if (measure == Measure::Rounding)
        return rounding ? withNanLargest(rounding->tensors[tensor]) : std::nullopt;
    return overview ? valueIn(overview->tensors[tensor], measure) : std::nullopt;
}

std::span<const TensorMeasures> Readings::expertsOf(int tensor) const {
    if (!overview) return {};
    return overview->tensors[tensor].experts;
}

const Finding* Readings::troubleOf(int tensor) const {
    return troubles.empty() || troubles[tensor] < 0 ? nullptr : &findings[troubles[tensor]];
}

void Readings::findTroubles() {
    troubles.assign(document->tensors().size(), -1);
    for (int place = static_cast<int>(findings.size()) - 1; place >= 0; --place) {
        if (!blamesItsTensors(findings[place])) continue;
        for (const std::string& name : findings[place].tensors) {
            if (const TensorInfo* tensor = document->find(name))
                troubles[document->numberOf(*tensor)] = place;
        }
    }
    for (const TensorInfo& tensor : document->tensors()) {
        const TensorInfo* owner = tensor.isAlias() ? document->find(tensor.owner) : nullptr;
        int& trouble = troubles[document->numberOf(tensor)];
        if (owner != nullptr && trouble < 0) trouble = troubles[document->numberOf(*owner)];
    }
}

Findings Readings::discoveries() const {
    Findings found;
    for (const Finding& finding : findings) {
        const bool isFromOpening =
            std::ranges::count(document->info().findings, finding.message, &Finding::message) > 0;
        if (finding.severity != Severity::Note && !isFromOpening) found.push_back(finding);
    }
    return found;
}

QString wordFor(const Finding& finding) {
    return finding.code == Code::NonFinite ? QObject::tr("NaN or Inf")
                                           : toQt(nameOf(finding.code)).replace('-', ' ');
}

}  // namespace lens::ui
