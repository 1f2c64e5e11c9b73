#include "ui/compare/step_comparison.h"

#include <cmath>
#include <map>

#include "core/base/text.h"
#include "core/values/place.h"
#include "ui/bridge/release.h"
#include "ui/bridge/strings.h"
#include "ui/models/name_filter.h"

namespace lens::ui {
namespace {

bool isSameAndFrozen(const TensorDiff& tensor, const Document& document) {
    const TensorInfo* info = tensor.status == TensorDiff::Status::Same ? document.find(tensor.name) : nullptr;
    return info != nullptr && info->kind == TensorKind::Frozen;
}

/// NaN, which has no order, as the greatest change.
double orderedChange(double change) {
    return std::isnan(change) ? HUGE_VAL : change;
}

bool differsInNanOrInf(const TensorDiff& tensor) {
    return !std::isfinite(tensor.comparison.largest);
}

/// A tensor that starts at zero has no relative change to show.
double heightOfBar(const TensorDiff& tensor) {
    if (differsInNanOrInf(tensor)) return HUGE_VAL;
    return std::isfinite(tensor.comparison.relative) ? tensor.comparison.relative : 0;
}

void addLayerBars(const Diff& diff, ComparisonRows& rows) {
    std::map<std::string, int> orderOfStack;
    std::map<std::pair<int, int>, int> mostChanged;  // by the stack's order, and the layer
    for (const int number : rows.tensors) {
        const TensorDiff& tensor = diff.tensors[number];
        if (tensor.isMismatch() || !isFloating(tensor.first->dtype)) continue;
        const Place place = Place::of(tensor.name);
        const std::string module =
            place.isInLayer() ? place.stack : tensor.name.substr(0, tensor.name.rfind('.')) + '.';
        const int order = orderOfStack.try_emplace(module, orderOfStack.size()).first->second;
        int& most = mostChanged.try_emplace({order, place.layer}, number).first->second;
        if (heightOfBar(tensor) > heightOfBar(diff.tensors[most])) most = number;
    }
    for (const auto& [place, number] : mostChanged) {
        const TensorDiff& tensor = diff.tensors[number];
        rows.layers.push_back({heightOfBar(tensor),
                               place.second >= 0 ? QString::number(place.second) : QString(),
                               toQt(tensor.name) + ": " + formatValue(tensor.comparison.relative, 3)});
        rows.tensorOfLayer.push_back(number);
    }
}

void sortRows(const StepComparison& comparison, const ComparisonRows::Query& query, std::vector<int>& rows) {
    std::vector<std::pair<double, std::string>> keys(comparison.diff.tensors.size());
    for (const int number : rows) {
        const TensorDiff& tensor = comparison.diff.tensors[number];
        switch (query.sortColumn) {
            case ComparisonRows::kTensor: keys[number].second = tensor.name; break;
            case ComparisonRows::kStatus:
                keys[number].second = comparison.statusOf(tensor).toStdString();
                break;
            case ComparisonRows::kLargest:
                keys[number].first = orderedChange(tensor.comparison.largest);
                break;
            case ComparisonRows::kRelative:
                keys[number].first = orderedChange(tensor.comparison.relative);
                break;
            default: keys[number].first = tensor.isMismatch() || comparison.isStuck(tensor) ? 0 : 1;
        }
    }
    const auto isBefore = [&keys](int a, int b) {
        return keys[a].first != keys[b].first ? keys[a].first < keys[b].first
                                              : naturalLess(keys[a].second, keys[b].second);
    };
    const bool isReversed = query.descending && query.sortColumn >= 0;
    std::ranges::stable_sort(rows,
                             [&](int a, int b) { return isReversed ? isBefore(b, a) : isBefore(a, b); });
}

}  // namespace

StepComparisonPtr StepComparison::of(DocumentPtr document, OpenCheckpointPtr other, Against against,
                                     TensorScope scope, Job& job) {
    const std::optional<int64_t> ownStep = document->info().facts.step;
    const std::optional<int64_t> otherStep = other->info().facts.step;
    const bool isOtherEarlier = ownStep && otherStep && otherStep < ownStep;
    const auto result = std::make_shared<StepComparison>();
    result->a = document->checkpoint();
    result->b = std::move(other);
    if (against == Against::Other || (against == Against::Earlier && isOtherEarlier))
        std::swap(result->a, result->b);
    result->scope = std::move(scope);
    result->diff = document->service().diff(result->a->id(), result->b->id(), result->scope.names, job);
    result->document = std::move(document);

    Changes changes(result->document->tensors().size());
    int64_t frozen = 0;
    for (const TensorDiff& tensor : result->diff.tensors) {
        const TensorInfo* info = result->document->find(tensor.name);
        if (info != nullptr && !tensor.isMismatch())
            changes[result->document->numberOf(*info)] = tensor.comparison.relative;
        frozen += isSameAndFrozen(tensor, *result->document) ? 1 : 0;
        result->stuck += result->isStuck(tensor) ? 1 : 0;
    }
    result->changes = std::make_shared<const Changes>(std::move(changes));
    result->summary = toQt(result->diff.summary());
    if (frozen > 0 && result->diff.differing() > 0)
        result->summary += QObject::tr(" Frozen: %1.").arg(frozen);
    result->nonFinite = std::ranges::count_if(result->diff.tensors, differsInNanOrInf);
    if (result->nonFinite > 0)
        result->summary += QObject::tr(" With NaN or Inf on one side: %1.").arg(result->nonFinite);
    if (result->stuck > 0) result->summary += QObject::tr(" Stuck, though trained: %1.").arg(result->stuck);
    return releasedByWorker(result);
}

bool StepComparison::isStuck(const TensorDiff& tensor) const {
    const std::optional<int64_t> stepA = a->info().facts.step;
    const std::optional<int64_t> stepB = b->info().facts.step;
    if (tensor.status != TensorDiff::Status::Same || !stepA || !stepB || stepA == stepB) return false;
    const TensorInfo* info = document->find(tensor.name);
    return info != nullptr && info->group >= 0 && info->count() > 0;
}

QString StepComparison::statusOf(const TensorDiff& tensor) const {
    if (tensor.isMismatch()) return toQt(tensor.describe());
    if (isStuck(tensor)) return QObject::tr("stuck");
    return isSameAndFrozen(tensor, *document) ? QObject::tr("frozen") : toQt(nameOf(tensor.status));
}

ComparisonRows ComparisonRows::of(const StepComparison& comparison, const Query& query) {
    const std::vector<TensorDiff>& all = comparison.diff.tensors;
    const NameFilter filter(query.filter);
    ComparisonRows rows;
    for (int number = 0; number < std::ssize(all); ++number) {
        const TensorInfo* info = filter.isEmpty() ? nullptr : comparison.document->find(all[number].name);
        const QString marks = info != nullptr ? toQt(separatedBy(info->marks(), " ")) : QString();
        if (filter.isEmpty() ||
            filter.passes(toQt(all[number].name), marks + ' ' + comparison.statusOf(all[number])))
            rows.tensors.push_back(number);
    }
    addLayerBars(comparison.diff, rows);
    sortRows(comparison, query, rows.tensors);
    const auto mostChanged = std::ranges::max_element(rows.tensors, {}, [&all](int number) {
        return std::pair(heightOfBar(all[number]), all[number].comparison.largest);
    });
    rows.mostChangedRow = static_cast<int>(mostChanged - rows.tensors.begin());
    return rows;
}

}  // namespace lens::ui
