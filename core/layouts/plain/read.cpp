#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/safetensors.h"
#include "core/formats/trainer_keys.h"
#include "core/formats/weight_names.h"
#include "core/layouts/extra_state.h"
#include "core/layouts/one_slice.h"
#include "core/layouts/placeholders.h"
#include "core/layouts/plain/plain.h"
#include "core/layouts/plain/shards.h"
#include "core/layouts/saved_models.h"
#include "core/layouts/saved_tensors.h"

namespace lens::plain {
namespace {

void reportWhatIsNoWeight(Reading& reading, const FoundTensors& found, const fs::path& path) {
    reportUnsupported(reading, found, path);
    reportExtraState(reading, found.extraState);
    if (!found.otherValues.empty()) {
        const std::string message =
            fmt::format("An export leaves out what is no tensor: {}.", listNames(found.otherValues));
        reading.report({Code::OtherValues, message, path});
    }
}

void addTensors(Reading& reading, const FoundTensors& found, const fs::path& path, Contents& contents) {
    reportWhatIsNoWeight(reading, found, path);
    addSavedTensors(found.tensors, path, contents.tensors, contents.ties);
}

/// The one under a key that trainers use for it, or else the only one.
SavedModel* mainAmong(std::vector<SavedModel>& models) {
    for (const std::string_view key : {"state_dict", "model_state_dict", "model", "module"}) {
        const auto found = std::ranges::find(models, key, &SavedModel::name);
        if (found != models.end() && !found->isUnnamed) return &*found;
    }
    if (std::ranges::count(models, false, &SavedModel::isUnnamed) != 1) return nullptr;
    return &*std::ranges::find(models, false, &SavedModel::isUnnamed);
}

void addSavedModels(const TorchArchive& archive, Contents& contents) {
    contents.savedModels = findSavedModels(archive, [](std::string_view /*key*/) { return true; });
    SavedModel* main = mainAmong(contents.savedModels);
    if (main != nullptr) main->isMain = true;
    nameListedWeights(contents.savedModels, main != nullptr ? TensorTable(main->tensors) : TensorTable());
    contents.clientStateFile = archive.file();
    contents.facts.isLightning = main != nullptr && isLightningCheckpoint(archive.root());
}

/// Beside its weights a trainer keeps scores, which start at infinity. They are no parameters.
void markScores(Contents& contents) {
    if (contents.savedModels.empty()) return;
    for (Tensor& tensor : contents.tensors) {
        const auto holdsIt = [&](const SavedModel& model) {
            return tensor.name.starts_with(model.name + '.');
        };
        if (tensor.weights().shape().empty() && std::ranges::none_of(contents.savedModels, holdsIt))
            tensor.kind = TensorKind::Buffer;
    }
}

void reportSavedModels(Reading& reading, const Contents& contents, const fs::path& path) {
    std::vector<std::string> names;
    names.reserve(contents.savedModels.size());
    for (const SavedModel& model : contents.savedModels) names.push_back(model.name);
    if (names.empty()) return;
    const std::string message = fmt::format(
        "The file keeps weights under {}. Unless {} is chosen, a state dict of it has all its tensors, "
        "under their full paths.",
        listNames(names), names.size() == 1 ? "that" : "one");
    reading.report({Code::OtherModels, message, path});
}

/// Returns the name that it was saved under, if it records one.
std::string addWeightsFile(Reading& reading, const fs::path& path, Contents& contents) {
    const InputFilePtr file = reading.open(path);
    reading.list({.path = path, .role = "weights"});
    if (detectContainer(*file) == Container::Safetensors) {
        contents.facts.layout = "safetensors";
        SafetensorsImage image = readSafetensorsImage(file, 0);
        reportOneSlice(reading, image, path);
        addTensors(reading, {std::move(image.tensors)}, path, contents);
        return {};
    }
    contents.facts.layout = "torch file";
    auto archive = std::make_unique<const TorchArchive>(file);
    reportOneSlice(reading, *archive);
    const FoundTensors found = findTensors(*archive, archive->root());
    addSavedModels(*archive, contents);
    if (contents.facts.isLightning) contents.facts.step = archive->root()["global_step"].integer();
    std::string savedName = archive->savedName();
    archive.reset();  // it outweighs the table
    addTensors(reading, found, path, contents);
    return savedName;
}

void addShard(Reading& reading, const fs::path& path, std::vector<std::string> promised, Contents& contents) {
    try {
        addWeightsFile(reading, path, contents);
    } catch (const Error& error) {
        reading.report({Code::DamagedFile, damageIn(path, error).message, path, std::move(promised)});
        return;
    }
    std::erase_if(promised, [&](const std::string& name) { return contents.tensors.find(name) != nullptr; });
    if (promised.empty()) return;
    const std::string message = fmt::format(
        "{} lacks tensors that its index promises. Copy both again from one export.", path.string());
    reading.report({Code::DamagedFile, message, path, std::move(promised)});
}

}  // namespace

Contents read(Reading& reading, const Location& location, const OpenOptions& /*options*/) {
    const fs::path& path = location.path;
    Contents contents;
    if (isIndexName(path.filename().native())) {
        contents.facts.layout = "sharded weights";  // until a shard tells its format
        reading.open(path);
        ShardContents shards = readIndex(path);
        reportUnlistedShards(reading, path, shards);
        for (auto& [shard, names] : shards) {
            reading.job().throwIfCancelled();
            addShard(reading, location.folder / shard, std::move(names), contents);
        }
        contents.savedModels.clear();  // no shard is a model
        contents.facts.isLightning = false;
    } else {
        const std::string savedName = addWeightsFile(reading, path, contents);
        reportLoneShard(reading, path, savedName, contents.tensors);
        markScores(contents);
        reportSavedModels(reading, contents, path);
    }
    reportPlaceholders(reading, contents.tensors, path);
    if (contents.tensors.size() == 0 && !reading.hasErrors()) {
        throw Error(Code::NoCheckpoint,
                    "{} holds no tensors. If ZeRO-3 training saved it, "
                    "the weights are in that run's global_step folder: open that.",
                    path.string())
            .inFile(path);
    }
    contents.facts.precision = precisionOf(contents.tensors);
    return contents;
}

}  // namespace lens::plain
