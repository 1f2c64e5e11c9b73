#include "core/layouts/deepspeed/layer_census.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

struct KeptState {
    SourcePtr source;  // null if the optimizer keeps no array for the parameter
    bool hasItsShape = false;
};

KeptState stateIn(const TorchArchive& archive, pickle::Value entry) {
    // Of torch's optimizers, and Lion. Others, such as Adafactor, keep arrays of other shapes.
    constexpr std::array<std::string_view, 6> kElementwise{
        "exp_avg", "momentum_buffer", "sum", "square_avg", "prev", "ax"};
    for (const std::string_view key : kElementwise) {
        if (const auto tensor = archive.tensor(entry[key])) return {stored(*tensor), true};
    }
    for (const auto& [key, value] : entry.entries()) {
        const auto tensor = archive.tensor(value);
        if (tensor && !tensor->shape.empty()) return {stored(*tensor), false};
    }
    return {};
}

/// The files that the numbering has room for. Layers that are plain functions rightly have none.
std::vector<std::string> absentLayerFiles(const ModelRank& rank) {
    constexpr size_t kMostNames = 1000;
    const int tensorRank = rank.number % rank.run.grid.tensorRanks;
    std::vector<std::string> names;
    RankFile absent{.role = RankFile::Role::Layer, .layer = 0};
    for (const RankFile& file : rank.run.files.with(RankFile::Role::Layer, tensorRank)) {
        absent.modelRank = file.modelRank;
        for (; absent.layer < file.layer && names.size() < kMostNames; ++absent.layer) {
            names.push_back(fileNameOf(absent));
        }
        absent.layer = file.layer + 1;
    }
    names.push_back(fileNameOf(absent));
    return names;
}

/// A pipeline's usual tie: the first layer's module, used again as the last by a function that has no file.
int64_t tensorsOfFirstLayer(const TensorTable& table) {
    if (table.size() == 0) return 0;
    const std::string& first = table.at(0).name;
    const std::string prefix = first.substr(0, first.find('.') + 1);
    return std::ranges::count_if(table,
                                 [&](const Tensor& tensor) { return tensor.name.starts_with(prefix); });
}

}  // namespace

void LayerCensus::addStage(const UnshardedOptimizer& optimizer) {
    std::set<std::string> samples;
    for (const auto& [member, entry] : optimizer.moments) {
        const auto [state, hasItsShape] = stateIn(optimizer.archive, entry);
        if (!state) continue;
        const std::string& sample = *samples.insert(sampleOf(*state, state->dtype())).first;
        if (earlierSamples_.contains(sample)) continue;
        ++withState_;
        if (hasItsShape) ++byShape_[state->shape()];
    }
    if (samples.empty()) {
        for (const OptimizerGroup& group : optimizer.groups) withoutState_ += std::ssize(group.members);
    }
    earlierSamples_.merge(samples);
}

void LayerCensus::addStrayMaster(const fs::path& modelFile, const fs::path& lookalike) {
    ++strayMasters_;
    if (!suspects_.empty() || lookalike.empty()) return;
    suspects_ = fmt::format("{} or {}", lookalike.filename().string(), modelFile.filename().string());
}

void LayerCensus::report(const ModelRank& rank) const {
    const std::set<std::string_view> buffers = rank.run.grid.bufferNames();
    std::map<Shape, int64_t> unfilled = byShape_;
    int64_t held = 0;
    for (const Tensor& tensor : rank.table) {
        if (buffers.contains(tensor.name)) continue;
        --unfilled[tensor.weights().shape()];
        ++held;
    }
    int64_t ofKnownShape = 0;
    for (const auto& [shape, count] : unfilled) ofKnownShape += std::max<int64_t>(count, 0);
    const int64_t certain = std::max({strayMasters_, ofKnownShape, withState_ - held});
    const int64_t surplus = certain > 0 ? certain : withState_ + withoutState_ - held;
    if (withoutState_ > 0) rank.reading.cannotProve("that no layer file is missing");
    if (surplus <= 0) return;

    const std::vector<std::string> absent = absentLayerFiles(rank);
    Finding finding(Code::MissingLayer,
                    fmt::format("The optimizer in {} trains {} that no layer file holds: {}{} is missing",
                                rank.folder().string(), plural(surplus, "tensor"),
                                absent.size() > 1 ? "one of " : "", listNames(absent)),
                    rank.folder() / absent[0]);
    const bool mayBeATie = certain == 0 && rank.run.facts.grid.pipeline > 1 && absent.size() == 1 &&
                           surplus == tensorsOfFirstLayer(rank.table);
    if (mayBeATie) {
        finding.message += ", unless the first layer is tied to a later one.";
        rank.reading.report(finding.asWarning());
        return;
    }
    if (!suspects_.empty())
        finding.message += fmt::format(", or else {} is damaged or from another step", suspects_);
    finding.message += ". Copy this save's files again.";
    if (certain == 0) finding.message += " A sound run can look the same, if it ties layers of two stages.";
    rank.reading.distrust(finding);
}

}  // namespace lens::deepspeed
