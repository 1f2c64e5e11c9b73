#include "core/layouts/deepspeed/model_file.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/pickle_json.h"
#include "core/formats/trainer_keys.h"
#include "core/layouts/deepspeed/origins.h"
#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/saved_models.h"

namespace lens::deepspeed {
namespace {

std::string nameIn(pickle::Value value, const TorchArchive& archive) {
    const auto text = value.text();
    if (!text || std::ssize(*text) > limits::kNameBytes) {
        throwCorrupt(*archive.file(), "a tensor's name is not a short text");
    }
    return std::string(*text);
}

NamedShapes shapesIn(pickle::Value dict, const TorchArchive& archive) {
    const auto entries = dict.entries();
    NamedShapes shapes;
    shapes.reserve(entries.size());
    for (const auto& [name, shape] : entries) shapes.push_back({nameIn(name, archive), archive.shape(shape)});
    return shapes;
}

void refuseOtherLayouts(const TorchArchive& archive) {
    const pickle::Value root = archive.root();
    const fs::path& path = archive.file()->path();
    if (!root.contains("module")) {
        throw Error(Code::DamagedFile,
                    "{} is named like DeepSpeed's model state, but has no `module` entry. "
                    "To open it as plain weights, give it another name.",
                    path.string())
            .inFile(path);
    }
    std::vector<std::string> layers;
    for (const std::string_view key : {"ds_autoep_layers", "autoep_layers"}) {
        for (const pickle::Value& layer : root[key].items()) {
            layers.emplace_back(layer["module_path"].text().value_or("?"));
        }
        if (layers.empty()) continue;
        throw Error(Code::UnsupportedLayout,
                    "{} was saved with AutoEP, which is not supported: "
                    "the experts of {} are stored repacked, under other names than the model's. "
                    "Convert it with DeepSpeed's own tools.",
                    path.string(), listNames(layers))
            .inFile(path);
    }
}

std::string clientStateIn(pickle::Value root) {
    constexpr std::array<std::string_view, 8> kShownElsewhere{
        "module",    "optimizer",     "param_shapes",        "buffer_names",
        "ds_config", "shared_params", "frozen_param_shapes", "frozen_param_fragments"};
    constexpr size_t kMostItems = 200;
    constexpr size_t kMostBytes = 1 << 20;  // of all entries, as each may unfold the same shared lists
    Json state = Json::object();
    size_t bytes = 0;
    for (const auto& [key, value] : root.entries()) {
        const auto name = key.text();
        if (!name || std::ranges::count(kShownElsewhere, *name) > 0) continue;
        if (state.size() >= kMostItems) break;
        Json& shown = state[std::string(name->substr(0, limits::kNameBytes))];
        shown = bytes < kMostBytes || value.number() ? pickle::toJson(value, kMostItems) : Json("…");
        bytes += formatJson(shown).size();
    }
    return formatJson(state);
}

FoundTensors frozenOutsideModule(const TorchArchive& archive, const ModelFile& model) {
    const auto name = parseRankFileName(model.path.filename());
    if (model.frozenShapes.empty() || model.moduleIsInLayerFiles || !name ||
        name->role != RankFile::Role::Model)
        return {};
    std::unordered_map<std::string_view, const Shape*> outside;
    for (const NamedShape& frozen : model.frozenShapes) outside.emplace(frozen.name, &frozen.shape);
    for (const NamedTensor& saved : model.module.tensors) outside.erase(saved.name);
    if (outside.empty()) return {};

    FoundTensors fragments = findTensors(archive, archive.root()["frozen_param_fragments"]);
    std::erase_if(fragments.tensors, [&](const NamedTensor& fragment) {
        const auto declared = outside.find(fragment.name);
        return declared == outside.end() || *declared->second != fragment.tensor.shape;
    });
    return {std::move(fragments.tensors)};
}

void readTensorLists(const TorchArchive& archive, ModelFile& model) {
    const pickle::Value root = archive.root();
    model.module = findTensors(archive, root["module"]);
    model.moduleIsInLayerFiles = root["module"].isNone();

    int64_t listed = 0;
    for (const pickle::Value& group : root["param_shapes"].items()) {
        model.flatGroups.push_back(shapesIn(group, archive));
        listed += 1 + std::ssize(model.flatGroups.back());
        if (listed > limits::kTensors) throwCorrupt(*archive.file(), "it is past the limit on tensors");
    }

    const pickle::Value buffers = root["buffer_names"];
    model.listsBuffers = buffers.isSequence();
    if (model.listsBuffers) {
        for (const pickle::Value& name : buffers.items()) model.bufferNames.push_back(nameIn(name, archive));
    }

    const pickle::Value frozen = root["frozen_param_shapes"];
    model.frozenShapes = shapesIn(frozen, archive);
    model.frozenOutsideModule = frozenOutsideModule(archive, model);
    model.listsFrozen = !frozen.isNone();
    model.frozenEntryIsNone = frozen.isNone() && root.contains("frozen_param_shapes");

    for (const auto& [alias, owner] : root["shared_params"].entries()) {
        model.sharedParams.emplace_back(nameIn(alias, archive), nameIn(owner, archive));
    }
}

void readRunSettings(const TorchArchive& archive, ModelFile& model) {
    const pickle::Value root = archive.root();
    for (const pickle::Value& count : root["num_experts"].items()) {
        model.expertCounts.push_back(rankCount(count, archive));
    }
    model.config = configIn(archive);
    model.clientStateJson = clientStateIn(root);
    model.savedModels = findSavedModels(archive, [](std::string_view key) { return !isDeepSpeedsKey(key); });
    model.isLightning = isLightningCheckpoint(root);
    model.version = root["ds_version"].text().value_or("");
    model.step = root["global_steps"].integer();
    model.skippedSteps = root["skipped_steps"].integer().value_or(0);
    for (const pickle::Value& rate : root["lr_scheduler"]["_last_lr"].items()) {
        if (!rate.number()) break;
        model.scheduledRates.push_back(*rate.number());
    }
    model.dataRanks = rankCount(root["dp_world_size"], archive);
    model.modelRanks = rankCount(root["mp_world_size"], archive);
    const pickle::Value degree = root["checkpoint_parallel_dimensions"]["tp_degree"];
    if (!degree.isNone()) model.tensorRanks = rankCount(degree, archive);
}

}  // namespace

ModelFile readModelFile(const InputFilePtr& file) {
    auto archive = std::make_unique<const TorchArchive>(file);
    refuseOtherLayouts(*archive);
    ModelFile model{.file = file,
                    .path = file->path(),
                    .savedName = archive->savedName(),
                    .claims = claimsOnRun(*archive)};
    readTensorLists(*archive, model);
    readRunSettings(*archive, model);

    const pickle::Value optimizer = archive->root()["optimizer"];
    const pickle::Value joinRules = archive->root()["universal_checkpoint_info"];
    if (optimizer.isDict() || joinRules.isDict()) {
        model.optimizer = optimizer;
        model.joinRules = joinRules;
        model.archive = std::move(archive);
    }
    return model;
}

bool isOlderThan(std::string_view version, std::array<int64_t, 3> release) {
    std::array<int64_t, 3> numbers{};
    for (int64_t& number : numbers) {
        const size_t end = std::min(version.find_first_not_of("0123456789"), version.size());
        const auto parsed = parseDigits(version.substr(0, end));
        if (!parsed) return false;
        number = *parsed;
        version.remove_prefix(std::min(end + 1, version.size()));
    }
    return numbers < release;
}

int rankCount(pickle::Value value, const TorchArchive& archive) {
    const int64_t count = value.integer().value_or(1);
    if (count < 1 || count > limits::kRanks) {
        throwCorrupt(*archive.file(),
                     fmt::format("it claims {} ranks; the limit is {}", count, limits::kRanks));
    }
    return static_cast<int>(count);
}

Json configIn(const TorchArchive& archive) {
    constexpr size_t kMostItems = 1000;
    return pickle::toJson(archive.root()["ds_config"], kMostItems);
}

const Json& zeroSetting(const Json& config, std::string_view key) {
    return member(member(config, "zero_optimization"), key);
}

}  // namespace lens::deepspeed
