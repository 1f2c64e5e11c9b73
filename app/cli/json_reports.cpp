#include "app/cli/json_reports.h"

#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/model/summary.h"

namespace lens::cli {
namespace {

template <class Value>
Json orNull(const std::optional<Value>& value) {
    return value ? Json(*value) : Json();
}

Json textOrNull(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

Json findingsAsJson(const Findings& findings) {
    Json list = Json::array();
    for (const Finding& finding : findings) {
        list.push_back({{"severity", nameOf(finding.severity)},
                        {"code", finding.code},
                        {"message", finding.message},
                        {"file", textOrNull(finding.file.native())},
                        {"tensors", finding.tensors}});
    }
    return list;
}

Json groupsAsJson(const Checkpoint& checkpoint) {
    std::vector<int64_t> elements(checkpoint.groups.size());
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.group >= 0 && !tensor.isAlias()) elements[tensor.group] += tensor.weights().count();
    }
    Json list = Json::array();
    for (const Group& group : checkpoint.groups) {
        list.push_back({{"index", list.size()},
                        {"name", textOrNull(group.name)},
                        {"lr", orNull(group.learningRate)},
                        {"weight_decay", orNull(group.weightDecay)},
                        {"elements", elements[list.size()]}});
    }
    return list;
}

}  // namespace

std::string inspectionAsJson(const Checkpoint& checkpoint) {
    Json tensors = Json::array();
    Json ties = Json::object();
    for (const Tensor& tensor : checkpoint.tensors) {
        tensors.push_back({{"name", tensor.name},
                           {"shape", tensor.weights().shape()},
                           {"dtype", nameOf(tensor.weights().dtype())},
                           {"kind", nameOf(tensor.kind)},
                           {"group", tensor.group >= 0 ? Json(tensor.group) : Json()},
                           {"readable", tensor.weights().firstLoss() == nullptr}});
        if (tensor.isAlias()) ties[tensor.name] = tensor.owner;
    }
    const Totals totals = totalsOf(checkpoint);
    const ParallelGrid& grid = checkpoint.grid;
    return formatJson({
        {"path", checkpoint.location.path.native()},
        {"layout", checkpoint.layout},
        {"stage", orNull(checkpoint.stage)},
        {"world_size", grid.worldSize()},
        {"parallel",
         {{"data", grid.data},
          {"tensor", grid.tensor},
          {"pipeline", grid.pipeline},
          {"expert", grid.expert}}},
        {"step", orNull(checkpoint.step)},
        {"deepspeed_version", textOrNull(checkpoint.version)},
        {"precision", checkpoint.precision ? Json(nameOf(*checkpoint.precision)) : Json()},
        {"parameters", totals.parameters},
        {"bytes",
         {{"disk", totals.diskBytes},
          {"weights", totals.weightBytes},
          {"optimizer_state", totals.momentBytes}}},
        {"groups", groupsAsJson(checkpoint)},
        {"ties", std::move(ties)},
        {"findings", findingsAsJson(checkpoint.findings)},
        {"tensors", std::move(tensors)},
    });
}

std::string checkAsJson(const Checkpoint& checkpoint, const Findings& findings) {
    return formatJson({{"path", checkpoint.location.path.native()},
                       {"ok", countOf(findings, Severity::Error) == 0},
                       {"findings", findingsAsJson(findings)}});
}

std::string diffAsJson(const Diff& diff) {
    Json differences = Json::array();
    for (const TensorDiff& tensor : diff.tensors) {
        if (tensor.status == TensorDiff::Status::Same) continue;
        Json entry{{"name", tensor.name},
                   {"status", replaceAll(lowerCase(nameOf(tensor.status)), " ", "_")},
                   {"shape_a", tensor.first ? Json(tensor.first->shape()) : Json()},
                   {"shape_b", tensor.second ? Json(tensor.second->shape()) : Json()}};
        if (tensor.comparison.differing > 0) {
            entry["differing"] = tensor.comparison.differing;
            entry["largest"] = tensor.comparison.largest;
            entry["position"] = unravel(tensor.comparison.position, tensor.first->shape());
            entry["relative"] = tensor.comparison.relative;
        }
        differences.push_back(std::move(entry));
    }
    return formatJson({{"equal", differences.empty() && diff.damage.empty()},
                       {"compared", diff.tensors.size()},
                       {"differences", std::move(differences)},
                       {"findings", findingsAsJson(diff.damage)}});
}

}  // namespace lens::cli
