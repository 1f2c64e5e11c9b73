#include "ui/run/layer_map.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/values/place.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

/// A row for each layer of each stack, and for each module outside them, in the model's order.
std::vector<LayerMap::Row> rowsOfLayers(const std::vector<TracedTensor>& tensors) {
    std::map<std::string, size_t> orderOfModule;
    std::set<std::string> stacks;
    std::map<std::pair<size_t, int>, LayerMap::Row> sorted;
    for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
        const std::string& name = tensors[tensor].name;
        if (!tensors[tensor].isWeight || tensors[tensor].isAlias) continue;
        const Place place = Place::of(name);
        const std::string module = place.isInLayer() ? place.stack : name.substr(0, name.rfind('.'));
        if (place.isInLayer()) stacks.insert(module);
        LayerMap::Row& row =
            sorted[{orderOfModule.try_emplace(module, orderOfModule.size()).first->second, place.layer}];
        if (row.tensors.empty()) {
            row.title = toQt(module);
            row.label = place.isInLayer() ? QString::number(place.layer) : row.title.section('.', -1);
            if (place.isInLayer()) row.title += (module.empty() ? "" : ".") + row.label;
        }
        row.tensors.push_back(tensor);
    }
    std::vector<LayerMap::Row> rows;
    for (auto& [place, row] : sorted) {
        if (place.second >= 0)
            row.label =
                stacks.size() > 1 ? row.title.section('.', -3) : QObject::tr("layer %1").arg(row.label);
        rows.push_back(std::move(row));
    }
    return rows;
}

std::vector<StepSpan> spansOfSteps(const std::vector<RunStep>& steps, bool isBySteps) {
    std::vector<StepSpan> spans;
    spans.reserve(steps.size());
    for (const RunStep& step : steps) {
        const auto at = static_cast<double>(isBySteps ? *step.number : std::ssize(spans) + 1);
        spans.push_back({spans.empty() ? 0 : spans.back().to, at});
    }
    if (spans.empty()) return spans;
    // A trainer that keeps only its last few steps must not leave them a sliver.
    const double width = spans.size() > 1 ? spans[1].to - spans[1].from : std::max(spans[0].to, 1.0);
    spans[0].from = spans[0].to > 0 ? std::max(spans[0].to - width, 0.0) : -width;
    return spans;
}

LayerMap::Cell cellOf(const History& history, const LayerMap::Row& row, size_t step, RunMeasure measure) {
    LayerMap::Cell cell{.tensor = history.mostChanged(step, row.tensors)};
    if (!history.steps[step]) return cell;
    const StepTrace& trace = *history.steps[step];
    if (measure == RunMeasure::Change) {
        if (!cell.tensor) return cell;
        const TensorTrace most = trace.of(*cell.tensor);
        cell.value = std::isinf(most.norm) ? most.norm : most.change;
        return cell;
    }
    for (const size_t tensor : row.tensors) {
        const double norm = trace.of(tensor).norm;
        if (!std::isnan(norm)) cell.value = std::isnan(cell.value) ? norm : std::hypot(cell.value, norm);
    }
    return cell;
}

/// The scale ends well above the usual value, so that a healthy run looks calm.
void spanColors(LayerMap& map) {
    constexpr double kAboveUsual = 10;
    std::vector<double> values;
    for (const LayerMap::Cell& cell : map.cells) {
        if (cell.value > 0 && std::isfinite(cell.value)) values.push_back(cell.value);
    }
    if (values.empty()) return;
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    map.least = std::ranges::min(values);
    map.most = std::max(std::ranges::max(values), kAboveUsual * *middle);
}

void markJumps(LayerMap& map) {
    std::map<size_t, std::set<std::string_view>> jumped;
    for (const auto& [finding, step] : map.history->findings) {
        if (finding.code == Code::Jump) jumped[*step].insert(finding.tensors.begin(), finding.tensors.end());
    }
    for (const auto& [step, names] : jumped) {
        for (size_t row = 0; row < map.rows.size(); ++row) {
            LayerMap::Cell& cell = map.cells[row * map.spans.size() + step];
            for (const size_t tensor : map.rows[row].tensors) {
                if (cell.hasJump || !names.contains(map.history->tensors[tensor].name)) continue;
                cell.hasJump = true;
                if (!cell.tensor || !names.contains(map.history->tensors[*cell.tensor].name))
                    cell.tensor = tensor;
            }
        }
    }
}

}  // namespace

LayerMapPtr LayerMap::of(const HistoryPtr& history, RunMeasure measure) {
    const Run& run = history->run;
    const auto map = std::make_shared<LayerMap>(LayerMap{.history = history, .measure = measure});
    const auto isOutOfLine = [](const RunStep& a, const RunStep& b) {
        return !a.number || a.number >= b.number;
    };
    map->isBySteps = std::ranges::adjacent_find(run.steps, isOutOfLine) == run.steps.end() &&
                     (run.steps.empty() || run.steps.back().number);
    map->spans = spansOfSteps(run.steps, map->isBySteps);
    map->rows = rowsOfLayers(history->tensors);
    for (const Row& row : map->rows) {
        for (size_t step = 0; step < run.steps.size(); ++step)
            map->cells.push_back(cellOf(*history, row, step, measure));
    }
    spanColors(*map);
    markJumps(*map);
    return map;
}

std::optional<size_t> LayerMap::findTensor(const std::string& name) const {
    const auto found = std::ranges::find(history->tensors, name, &TracedTensor::name);
    if (found == history->tensors.end()) return std::nullopt;
    return found - history->tensors.begin();
}

std::optional<size_t> LayerMap::rowOf(size_t tensor) const {
    const auto found = std::ranges::find_if(
        rows, [tensor](const Row& row) { return std::ranges::binary_search(row.tensors, tensor); });
    if (found == rows.end()) return std::nullopt;
    return found - rows.begin();
}

QString LayerMap::whyBlank(size_t step) const {
    const StepTrace* trace = history->steps[step].get();
    if (history->run.steps[step].isInProgress) return QObject::tr("in progress");
    if (trace == nullptr) return QObject::tr("not read yet");
    if (trace->basis == StepTrace::Basis::Gap) return QObject::tr("damaged");
    return measure == RunMeasure::Change && trace->comparedWith.empty() ? QObject::tr("first step")
                                                                        : QString();
}

}  // namespace lens::ui
