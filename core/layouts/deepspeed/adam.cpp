// Each of DeepSpeed's optimizers wraps torch's, whose state dict has `state` and `param_groups`:
//
//     stages 1 and 2    optimizer_state_dict / base_optimizer_state     if elastic, only a list of states
//     stage 3           optimizer_state_dict / optimizer_state_dict
//     no ZeRO           optimizer / optimizer_state_dict                in fp32, `optimizer` itself
//     universal         optimizer_state_dict                            from stage 2, the groups alone

#include "core/layouts/deepspeed/adam.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/pickle_json.h"
#include "core/formats/universal_layout.h"
#include "core/formats/zip_reader.h"
#include "core/io/folder.h"

namespace lens::deepspeed {
namespace {

/// Empty for a model that every rank has whole, or a flat share of.
std::string_view splitOfModel(const SavedRun& run) {
    const ModelFile& model = run.grid.first();
    if (run.grid.tensorRanks > 1) return "tensor parallelism";
    if (run.grid.models.size() > 1 || model.moduleIsInLayerFiles) return "a pipeline";
    if (!model.expertCounts.empty() || run.files.has(RankFile::Role::Expert)) return "DeepSpeed's experts";
    return {};
}

std::optional<double> soundScalar(const TorchArchive& archive, pickle::Value value) {
    const std::optional<double> number = archive.scalar(value);
    if (const auto tensor = archive.tensor(value); tensor && number) requireSoundEntry(*tensor->storage);
    return number;
}

Json plainSettingsIn(pickle::Value group, AdamRecord& record) {
    Json settings = Json::object();
    for (const auto& [key, value] : group.entries()) {
        const std::string name(key.text().value_or("?"));
        if (name == "params" || name == "param_names") continue;
        try {
            const auto wrapped =
                value.kind() == pickle::Kind::Object ? soundScalar(*record.archive, value) : std::nullopt;
            settings[name] = wrapped ? Json(*wrapped) : pickle::toExactJson(value);
        } catch (const Malformed&) {
            record.unreadSettings.insert(name);
        }
    }
    return settings;
}

void addStepCount(const TorchArchive& archive, pickle::Value step, AdamRecord& record) {
    const std::optional<double> count = soundScalar(archive, step);
    if (!count) return;
    record.steps.insert(*count);
    record.countsInTensor = TorchArchive::isTensor(step);
}

void addAdamStates(pickle::Value base, AdamRecord& record) {
    std::vector<pickle::Value> states = base.items();
    for (const auto& [member, state] : base["state"].entries()) states.push_back(state);
    for (const pickle::Value& state : states) {
        addStepCount(*record.archive, state["step"], record);
        for (const auto& [key, value] : state.entries()) record.addStateKey(key.text().value_or("?"));
    }
}

/// DeepSpeed's converter, from stages 1 and 2, leaves them only there.
void addStatesInFolders(const fs::path& zero, AdamRecord& record) {
    for (const std::string& name : listFolder(zero)) {
        for (const fs::path file : listFolder(zero / name)) {
            if (file.extension() != ".pt" || file.stem() == universalStemOf(State::Weights)) continue;
            record.addStateKey(file.stem().native());
            if (file.stem() != kUniversalStepStem) continue;
            const TorchArchive step(openInput(zero / name / file));
            addStepCount(step, step.root(), record);
        }
    }
}

enum class Holder { Shard, ModelFile, Universal };

AdamRecord readAdamRecord(const fs::path& file, Holder holder) {
    AdamRecord record{.archive = std::make_shared<TorchArchive>(openInput(file))};
    const pickle::Value root = record.archive->root();
    record.wrapper = root;
    if (holder != Holder::Universal)
        record.wrapper = root[holder == Holder::Shard ? "optimizer_state_dict" : "optimizer"];
    pickle::Value base = record.wrapper;
    for (const std::string_view key : {"base_optimizer_state", "optimizer_state_dict"}) {
        if (record.wrapper.contains(key)) base = record.wrapper[key];
    }

    const pickle::Value groups =
        (record.wrapper.contains("param_groups") ? record.wrapper : base)["param_groups"];
    for (int index = 0; index < static_cast<int>(groups.size()); ++index)
        record.groups[index] = plainSettingsIn(groups.at(index), record);
    addAdamStates(base, record);
    if (holder == Holder::Universal && record.steps.empty()) addStatesInFolders(file.parent_path(), record);
    if (record.wrapper.contains("state")) record.unnamedStates = record.wrapper["state"].entryCount();

    // Older releases of FusedAdam count in their groups.
    if (record.steps.empty()) {
        for (const pickle::Value& group : groups.items())
            addStepCount(*record.archive, group["step"], record);
        addStepCount(*record.archive, record.wrapper["base_optimizer_state_step"], record);
    }
    return record;
}

}  // namespace

ReadAdamRecord adamRecordOf(const SavedRun& run) {
    if (const std::string_view split = splitOfModel(run); !split.empty()) {
        return [split, folder = run.files.folder]() -> AdamRecord {
            throw Error(
                Code::CannotResume,
                "{} was trained with {}, and a universal checkpoint is written only for data-parallel runs: "
                "no resume has shown another to be right. Export its weights, or use DeepSpeed's "
                "ds_to_universal.py.",
                folder.string(), split);
        };
    }
    if (run.isUniversal)
        return std::bind_front(readAdamRecord, run.files.folder / kUniversalSettingsFile, Holder::Universal);
    const ModelFile& model = run.grid.first();
    const std::vector<RankFile> shards = run.files.with(RankFile::Role::Optimizer, 0);
    if (shards.empty() || (!run.isStage3 && model.holdsOptimizer()))
        return std::bind_front(readAdamRecord, model.path, Holder::ModelFile);
    return std::bind_front(readAdamRecord, shards.front().path, Holder::Shard);
}

}  // namespace lens::deepspeed
