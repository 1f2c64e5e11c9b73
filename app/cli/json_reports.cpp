#include "app/cli/json_reports.h"

namespace lens::cli {
namespace {

std::string_view keyOf(TensorDiff::Status status) {
    constexpr std::array<std::string_view, 7> kKeys{"same",      "changed",     "rounded",   "only_in_a",
                                                    "only_in_b", "other_shape", "unreadable"};
    return kKeys[static_cast<size_t>(status)];
}

template <class Value>
Json orNull(const std::optional<Value>& value) {
    return value ? Json(*value) : Json();
}

Json textOrNull(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

Json groupsAsJson(const CheckpointInfo& checkpoint) {
    Json list = Json::array();
    for (const Group& group : checkpoint.groups) {
        list.push_back({{"index", list.size()},
                        {"name", textOrNull(group.name)},
                        {"lr", orNull(group.learningRate)},
                        {"weight_decay", orNull(group.weightDecay)},
                        {"elements", checkpoint.totals.groupElements[list.size()]}});
    }
    return list;
}

Json modelsAsJson(const std::vector<ModelInfo>& models) {
    Json list = Json::array();
    for (const ModelInfo& model : models)
        list.push_back({{"name", model.name}, {"tensors", model.tensors}, {"parameters", model.parameters}});
    return list;
}

Json stepAsJson(const History& history, size_t place, Wording wording) {
    const RunStep& step = history.run.steps[place];
    const StepTrace& trace = *history.steps[place];
    const bool isGap = trace.basis == StepTrace::Basis::Gap;
    Json exports = Json::array();
    for (const KnownExport& known : history.exportsOf(place)) {
        constexpr std::array kExtents{"part", "one-model", "adapter", "whole"};
        exports.push_back({{"path", known.folder.native()},
                           {"dtype", known.dtype},
                           {"extent", kExtents[static_cast<size_t>(known.extent)]},
                           {"proven", known.isProven},
                           {"verified", known.isVerified}});
    }
    const char* whyGap = step.isInProgress ? "in-progress" : "damaged";
    return {{"step", orNull(step.number)},
            {"name", step.name},
            {"path", step.root.native()},
            {"status", isGap ? whyGap : "saved"},
            {"saved_at", step.savedAt},
            {"bytes", step.bytes},
            {"weight_bytes", isGap ? Json() : Json(trace.weightBytes)},
            {"optimizer_bytes", isGap ? Json() : Json(trace.optimizerBytes)},
            {"loss", orNull(step.loss)},
            {"compared_with", textOrNull(trace.comparedWith)},
            {"health", findingsAsJson(trace.health, wording)},
            {"exports", std::move(exports)}};
}

}  // namespace

std::string textOf(const Json& report, int indent) {
    // A name that is not UTF-8 must not cost the whole report, nor may its C1 controls reach a terminal.
    return report.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

Json findingAsJson(const Finding& finding, Wording wording) {
    return {{"severity", nameOf(finding.severity)},
            {"code", nameOf(finding.code)},
            {"message", wording(finding)},
            {"file", textOrNull(finding.file.native())},
            {"tensors", finding.tensors}};
}

Json findingsAsJson(const Findings& findings, Wording wording) {
    Json list = Json::array();
    for (const Finding& finding : findings) list.push_back(findingAsJson(finding, wording));
    return list;
}

Json measuresAsJson(const std::string& name, const TensorMeasures& measures) {
    const Moments& finite = measures.statistics.finite;
    const Census& census = measures.statistics.census;
    const auto ifAnyFinite = [&finite](double value) { return finite.count > 0 ? Json(value) : Json(); };
    const auto ifRead = [&measures](auto value) {
        return measures.basis == TensorMeasures::Basis::Whole ? Json(value) : Json();
    };
    return {{"name", name},
            {"min", ifAnyFinite(finite.min)},
            {"max", ifAnyFinite(finite.max)},
            {"mean", ifAnyFinite(finite.mean)},
            {"deviation", ifAnyFinite(finite.deviation())},
            {"norm", ifRead(finite.norm())},
            {"zeros", ifRead(census.zeros)},
            {"nan", ifRead(census.nans)},
            {"inf", ifRead(census.infinities)},
            {"update_size", orNull(measures.updateSize)}};
}

Json inspectionAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed,
                      Wording wording) {
    Json tensors = Json::array();
    Json ties = Json::object();
    for (const TensorInfo& tensor : listed) {
        tensors.push_back({{"name", tensor.name},
                           {"shape", tensor.shape},
                           {"dtype", nameOf(tensor.dtype())},
                           {"kind", nameOf(tensor.kind)},
                           {"group", tensor.group >= 0 ? Json(tensor.group) : Json()},
                           {"readable", !tensor.isLost()}});
        if (tensor.isAlias()) ties[tensor.name] = tensor.owner;
    }
    const Totals& totals = checkpoint.totals;
    const ParallelGrid& grid = checkpoint.facts.grid;
    const auto ifRecorded = [&](int ranks) { return checkpoint.facts.isStateDict ? Json() : Json(ranks); };
    return {
        {"path", checkpoint.location.path.native()},
        {"layout", checkpoint.facts.layout},
        {"stage", orNull(checkpoint.facts.zeroStage)},
        {"world_size", grid.worldSize()},
        {"world_size_recorded", checkpoint.facts.isWorldSizeRecorded},
        {"parallel",
         {{"data", ifRecorded(grid.data)},
          {"tensor", ifRecorded(grid.tensor)},
          {"pipeline", ifRecorded(grid.pipeline)},
          {"expert", ifRecorded(grid.expert)}}},
        {"mesh", textOrNull(checkpoint.facts.mesh)},
        {"step", orNull(checkpoint.facts.step)},
        {"deepspeed_version", textOrNull(checkpoint.facts.version)},
        {"precision", checkpoint.facts.precision ? Json(nameOf(*checkpoint.facts.precision)) : Json()},
        {"parameters", totals.parameters},
        {"bytes",
         {{"disk", totals.diskBytes},
          {"weights", totals.weightBytes},
          {"optimizer_state", totals.momentBytes}}},
        {"groups", groupsAsJson(checkpoint)},
        {"models", modelsAsJson(checkpoint.choices.models)},
        {"ties", std::move(ties)},
        {"findings", findingsAsJson(checkpoint.findings, wording)},
        {"tensors", std::move(tensors)},
    };
}

Json checkAsJson(const CheckpointInfo& checkpoint, const Findings& findings, Wording wording) {
    return {{"path", checkpoint.location.path.native()},
            {"ok", countOf(findings, Severity::Error) == 0},
            {"findings", findingsAsJson(findings, wording)}};
}

Json statsAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed,
                 const Overview& overview, Wording wording) {
    Json tensors = Json::array();
    for (size_t i = 0; i < listed.size(); ++i)
        tensors.push_back(measuresAsJson(listed[i].name, overview.tensors[i]));
    return {{"path", checkpoint.location.path.native()},
            {"findings", findingsAsJson(overview.findings, wording)},
            {"tensors", std::move(tensors)}};
}

Json diffAsJson(const Diff& diff, Wording wording) {
    Json differences = Json::array();
    for (const TensorDiff& tensor : diff.tensors) {
        if (tensor.status == TensorDiff::Status::Same) continue;
        Json entry{{"name", tensor.name},
                   {"status", keyOf(tensor.status)},
                   {"shape_a", tensor.first ? Json(tensor.first->shape) : Json()},
                   {"shape_b", tensor.second ? Json(tensor.second->shape) : Json()}};
        if (tensor.comparison.differing > 0) {
            entry["differing"] = tensor.comparison.differing;
            entry["largest"] = tensor.comparison.largest;
            entry["position"] = unravel(tensor.comparison.position, tensor.first->shape);
            entry["relative"] = tensor.comparison.relative;
        }
        differences.push_back(std::move(entry));
    }
    return {{"equal", differences.empty() && diff.damage.empty()},
            {"compared", diff.tensors.size()},
            {"differences", std::move(differences)},
            {"findings", findingsAsJson(diff.damage, wording)}};
}

Json historyAsJson(const History& history, Wording wording) {
    Json steps = Json::array();
    for (size_t place = 0; place < history.steps.size(); ++place)
        steps.push_back(stepAsJson(history, place, wording));
    Json findings = Json::array();
    for (const auto& [finding, place] : history.findings) {
        findings.push_back(findingAsJson(finding, wording));
        findings.back()["step"] = place ? orNull(history.run.steps[*place].number) : Json();
    }
    Json tensors = Json::array();
    for (size_t tensor = 0; tensor < history.tensors.size(); ++tensor) {
        std::vector<double> norms;  // what is not finite is printed as null
        std::vector<double> changes;
        for (const auto& trace : history.steps) {
            norms.push_back(trace->of(tensor).norm);
            changes.push_back(trace->of(tensor).change);
        }
        tensors.push_back({{"name", history.tensors[tensor].name}, {"norm", norms}, {"change", changes}});
    }
    return {{"path", history.run.location.folder.native()},
            {"free_bytes", orNull(history.run.freeBytes)},
            {"steps", std::move(steps)},
            {"findings", std::move(findings)},
            {"tensors", std::move(tensors)}};
}

}  // namespace lens::cli
