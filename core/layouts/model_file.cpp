#include "core/layouts/model_file.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/pickle_json.h"

namespace lens {
namespace {

std::string nameIn(pickle::Value value, const TorchArchive& archive) {
    const auto text = value.text();
    if (!text || std::ssize(*text) > limits::kNameBytes)
        throwCorrupt(*archive.file(), "a tensor's name is not a short text");
    return std::string(*text);
}

NamedShapes shapesIn(pickle::Value dict, const TorchArchive& archive) {
    NamedShapes shapes;
    for (const auto& [name, shape] : dict.entries())
        shapes.push_back({nameIn(name, archive), archive.shape(shape)});
    return shapes;
}

void refuseOtherLayouts(const TorchArchive& archive) {
    const pickle::Value root = archive.root();
    const std::string path = archive.file()->path();
    if (!root.contains("module")) {
        throw Error("{} is named like DeepSpeed's model state, but has no `module` entry. To open it as "
                    "plain weights, "
                    "give it another name.",
                    path);
    }
    if (root["ds_autoep_layers"].size() > 0 || root["autoep_layers"].size() > 0) {
        std::vector<std::string> layers;
        for (const pickle::Value& layer :
             root[root.contains("ds_autoep_layers") ? "ds_autoep_layers" : "autoep_layers"].items()) {
            layers.emplace_back(layer["module_path"].text().value_or("?"));
        }
        throw Error("{} was saved with AutoEP, which is not supported: the experts of {} are stored "
                    "repacked, under other "
                    "names than the model's. Convert it with DeepSpeed's own tools.",
                    path, listNames(layers));
    }
}

}  // namespace

ModelFile::ModelFile(InputFilePtr file) : archive(std::move(file)) {
    refuseOtherLayouts(archive);
    const pickle::Value root = archive.root();

    module = findTensors(archive, root["module"]);
    moduleIsInLayerFiles = root["module"].isNone();
    int64_t listed = 0;
    for (const pickle::Value& group : root["param_shapes"].items()) {
        listed += 1 + std::ssize(flatGroups.emplace_back(shapesIn(group, archive)));
        if (listed > limits::kTensors) throwCorrupt(*archive.file(), "it is past the limit on tensors");
    }
    if (root["buffer_names"].isSequence()) {
        bufferNames.emplace();
        for (const pickle::Value& name : root["buffer_names"].items())
            bufferNames->push_back(nameIn(name, archive));
    }
    frozenEntryIsNone = root.contains("frozen_param_shapes") && root["frozen_param_shapes"].isNone();
    if (!root["frozen_param_shapes"].isNone()) frozenShapes = shapesIn(root["frozen_param_shapes"], archive);
    for (const auto& [alias, owner] : root["shared_params"].entries()) {
        sharedParams.emplace_back(nameIn(alias, archive), nameIn(owner, archive));
    }
    for (const pickle::Value& count : root["num_experts"].items())
        expertCounts.push_back(rankCount(count, archive));

    config = configIn(archive);
    tensorParallelRules = pickle::toJson(root["universal_checkpoint_info"], limits::kTensors);
    version = root["ds_version"].text().value_or("");
    step = root["global_steps"].integer();
    skippedSteps = root["skipped_steps"].integer().value_or(0);
    dataRanks = rankCount(root["dp_world_size"], archive);
    modelRanks = rankCount(root["mp_world_size"], archive);
    if (const pickle::Value degree = root["checkpoint_parallel_dimensions"]["tp_degree"]; !degree.isNone()) {
        tensorRanks = rankCount(degree, archive);
    }
}

std::string ModelFile::clientStateJson() const {
    constexpr std::array<std::string_view, 8> kShownElsewhere{
        "module",    "optimizer",     "param_shapes",        "buffer_names",
        "ds_config", "shared_params", "frozen_param_shapes", "frozen_param_fragments"};
    constexpr size_t kMostItems = 200;
    Json state = Json::object();
    for (const auto& [key, value] : archive.root().entries()) {
        const auto name = key.text();
        if (name && std::ranges::count(kShownElsewhere, *name) == 0 && state.size() < kMostItems) {
            state[std::string(*name)] = pickle::toJson(value, kMostItems);
        }
    }
    return formatJson(state);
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

}  // namespace lens
