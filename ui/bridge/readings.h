#pragma once

#include <QString>

#include "core/values/overview.h"
#include "ui/bridge/document.h"

namespace lens::ui {

enum class Measure { Deviation, Largest, Zeros, NonFinite, UpdateSize, Change, Rounding };
inline constexpr std::array kMeasures{Measure::Deviation, Measure::Largest,    Measure::Zeros,
                                      Measure::NonFinite, Measure::UpdateSize, Measure::Change,
                                      Measure::Rounding};

/// "Largest value"; and for a column, "Largest".
QString titleOf(Measure measure);
QString shortTitleOf(Measure measure);
QString explanationOf(Measure measure);
QString formatMeasure(Measure measure, double value);

/// Nothing for `Change` and `Rounding`, and for what was not measured.
std::optional<double> valueIn(const TensorMeasures& measures, Measure measure);

/// For each of a document's tensors, its relative change against a comparison, if it has one.
using Changes = std::vector<std::optional<double>>;

/// All that has been learnt so far of a document's values. Tensors go by their numbers.
struct Readings {
    enum class Depth { Opened, Sampled, Read, Checked };

    std::optional<double> valueOf(int tensor, Measure measure) const;
    /// Those that the tensor stacks; none until it was read whole.
    std::span<const TensorMeasures> expertsOf(int tensor) const;
    /// The worst finding that blames this tensor; null if none does.
    const Finding* troubleOf(int tensor) const;
    /// Fills `troubles` from the findings, which must be sorted worst first. For a worker.
    void findTroubles();
    /// The warnings and errors that only reading the values brought to light.
    Findings discoveries() const;

    DocumentPtr document;
    Depth depth = Depth::Opened;
    Findings findings;
    std::shared_ptr<const Overview> overview;
    std::shared_ptr<const Changes> changes;
    std::shared_ptr<const RoundingErrors> rounding;
    std::vector<int> troubles;  // for each tensor, its place among the findings or -1
};

using ReadingsPtr = std::shared_ptr<const Readings>;

/// "dead rows".
QString wordFor(const Finding& finding);

}  // namespace lens::ui
