// One file serves all stages, as each reads its own keys and ignores the rest: stages 1 and 2 `ds_version`
// and `param_groups`, and stage 3 `optimizer_state_dict`.

#include "core/export/universal/settings_file.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/formats/bytes.h"
#include "core/formats/pickle_copy.h"
#include "core/formats/pickle_json.h"
#include "core/formats/torch_writer.h"
#include "core/formats/universal_layout.h"

namespace lens {
namespace {

using pickle::Op;

/// Whose loader the layout was tried with. The run's own version may be absent, or too old for stage 1.
constexpr const char* kLoaderVersion = "0.19.6";

/// In the run's own type, as torch's Adam fails on an integer. Returns the storages that this takes.
std::vector<std::string> writeAdamStep(const UniversalState& state, pickle::Writer& writer) {
    if (!state.adam.countsInTensor) {
        writer.integer(std::llround(state.step()));
        return {};
    }
    writer.tensor(DType::F32, {}, 0);
    std::string storage;
    appendLittle<uint32_t>(storage, std::bit_cast<uint32_t>(static_cast<float>(state.step())));
    return {storage};
}

/// Whether a scheduler has set them, so that the script's are out of date.
bool areRatesScheduled(const UniversalState& state) {
    return state.modelFile.hasScheduler || state.settings[0].contains("initial_lr");
}

/// Stage 3 gives these to every group, and leaves each the rest of what the script gave it.
Json settingsForStage3(const UniversalState& state) {
    const std::set<std::string> unequal = unequalSettingsOf(state);
    Json common = Json::object();
    for (const auto& setting : state.settings[0].items()) {
        if (!unequal.contains(setting.key()) || (setting.key() == "lr" && areRatesScheduled(state)))
            common[setting.key()] = setting.value();
    }
    return common;
}

Json settingsForLowerStages(const UniversalState& state) {
    Json groups = state.settings;
    for (size_t group = 0; group < groups.size(); ++group) groups[group]["params"] = Json::array({group});
    return groups;
}

/// It replaces the resumed run's whole, which only fp16 needs.
void writeLossScaler(const UniversalState& state, pickle::Writer& writer) {
    pickle::Copier copier(writer, {});
    for (const std::string_view key : {"loss_scaler", "dynamic_loss_scale", "overflow"}) {
        if (!state.adam.wrapper.contains(key)) continue;
        writer.text(key);
        copier.copy(state.adam.wrapper[key]);
        writer.op(Op::SetItem);
    }
}

Findings gapsOf(const Checkpoint& checkpoint, std::vector<std::string> leftOut) {
    constexpr std::array kGaps{Code::FrozenNotSaved, Code::NotSaved, Code::ExtraState, Code::SixteenBitOnly,
                               Code::TwoSpellings};
    Findings gaps = checkpoint.findings;
    std::erase_if(gaps, [&](const Finding& finding) { return std::ranges::count(kGaps, finding.code) == 0; });
    if (!leftOut.empty()) {
        gaps.push_back({Code::FrozenNotSaved,
                        "This checkpoint was converted without its frozen parameters, which must come from "
                        "the base model.",
                        {},
                        std::move(leftOut)});
    }
    return gaps;
}

UniversalRecord recordOfRun(const Checkpoint& checkpoint, const UniversalState& state,
                            const StateDict& items) {
    std::unordered_set<const Tensor*> written;
    for (const Item& item : items) written.insert(item.origin);
    UniversalRecord record{
        .zeroStage = checkpoint.facts.zeroStage,
        .precision = checkpoint.facts.precision,
        .isStoredByName = std::ranges::any_of(checkpoint.tensors, &Tensor::isStoredByName)};
    std::vector<std::string> leftOut;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (!written.contains(&checkpoint.ownerOf(tensor))) {
            leftOut.push_back(tensor.name);
            continue;
        }
        record.members.push_back(
            {.name = tensor.name,
             .shape = tensor.weights().shape(),
             .dtype = tensor.group >= 0 ? DType::F32 : tensor.weights().dtype(),
             .kind = tensor.kind,
             .group = hasUniversalFolder(tensor) ? state.placesOfGroups[tensor.group] : -1,
             .owner = tensor.owner});
    }
    record.gaps = gapsOf(checkpoint, std::move(leftOut));
    return record;
}

}  // namespace

std::string stepFileOf(const UniversalState& state) {
    pickle::Writer writer;
    const std::vector<std::string> storages = writeAdamStep(state, writer);
    return torchArchiveOf(writer.finish(), storages, kUniversalStepStem);
}

std::string settingsFileOf(const Checkpoint& checkpoint, const UniversalState& state,
                           const StateDict& items) {
    pickle::Writer writer;
    pickle::writeJson({{"ds_version", kLoaderVersion},
                       {"param_groups", settingsForLowerStages(state)},
                       {UniversalRecord::kKey, recordOfRun(checkpoint, state, items).text()}},
                      writer);
    if (checkpoint.facts.precision == DType::F16 && state.hasScaler()) writeLossScaler(state, writer);

    // "optimizer_state_dict": {"param_groups": [SETTINGS], "state": {0: {"step": STEP}}}
    writer.text("optimizer_state_dict");
    pickle::writeJson({{"param_groups", Json::array({settingsForStage3(state)})}}, writer);
    writer.text("state").op(Op::EmptyDict).integer(0).op(Op::EmptyDict).text("step");
    const std::vector<std::string> storages = writeAdamStep(state, writer);
    writer.op(Op::SetItem).op(Op::SetItem).op(Op::SetItem).op(Op::SetItem);
    return torchArchiveOf(writer.finish(), storages, fs::path(kUniversalSettingsFile).stem().native());
}

std::set<std::string> unequalSettingsOf(const UniversalState& state) {
    std::set<std::string> keys;
    for (const Json& settings : state.settings) {
        for (const auto& setting : settings.items()) {
            const auto isEqualIn = [&setting](const Json& other) {
                return other.contains(setting.key()) && other[setting.key()] == setting.value();
            };
            if (!std::ranges::all_of(state.settings, isEqualIn)) keys.insert(setting.key());
        }
    }
    return keys;
}

}  // namespace lens
