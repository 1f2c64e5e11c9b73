#include "core/layouts/torch/trainer_values.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/formats/pickle_json.h"
#include "core/formats/torch_archive.h"
#include "core/formats/trainer_keys.h"
#include "core/io/folder.h"

namespace lens::torch {
namespace {

constexpr size_t kMostValues = 200;

void addStep(const std::vector<const Entry*>& entries, RunFacts& facts) {
    static const RE2 kStep(R"(((app|train_state|trainer|state)\.)?(global_)?step)");
    for (const Entry* entry : entries) {
        const Json step = RE2::FullMatch(entry->key(), kStep) ? entry->value() : Json();
        if (!facts.step && step.is_number_integer() && step >= 0) facts.step = step.get<int64_t>();
    }
}

void addLightningsFile(Reading& reading, const fs::path& path, Json& values, Contents& contents) {
    if (!isFile(path)) return;
    reading.list({.path = path, .role = "trainer state"});
    try {
        const TorchArchive archive(reading.open(path));
        contents.clientStateFile = archive.file();
        contents.facts.isLightning = isLightningCheckpoint(archive.root());
        if (const auto step = archive.root()["global_step"].integer()) contents.facts.step = step;
        if (archive.root().isDict()) values.update(pickle::toJson(archive.root(), kMostValues));
    } catch (const Error& error) {
        reading.lose(damageIn(path, error));
    }
}

void tellOfOtherTensors(Reading& reading, const std::vector<const Entry*>& entries) {
    std::vector<std::string> keys;
    for (const Entry* entry : entries) {
        if (!entry->tensor) continue;
        const bool isCounter = entry->tensor->count() == 1 && !isFloating(entry->tensor->dtype());
        if (!isCounter) keys.push_back(entry->key());
    }
    if (keys.empty()) return;
    reading.report(
        {Code::OtherValues,
         fmt::format("An export leaves out the tensors that lie beside the model: {}.", listNames(keys))});
}

}  // namespace

void addTrainerValues(Reading& reading, const Location& location, const std::vector<const Entry*>& entries,
                      Contents& contents) {
    Json values = Json::object();
    for (const Entry* entry : std::span(entries).first(std::min(entries.size(), kMostValues))) {
        if (Json value = entry->value(); !value.is_null()) values[entry->key()] = std::move(value);
    }
    addStep(entries, contents.facts);
    addLightningsFile(reading, location.path / "meta.pt", values, contents);
    if (!values.empty()) contents.facts.clientStateJson = formatJson(values);
    tellOfOtherTensors(reading, entries);
}

}  // namespace lens::torch
