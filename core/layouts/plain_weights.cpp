#include "core/layouts/plain_weights.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/safetensors.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/layouts/model_part.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

FoundTensors tensorsInFile(const InputFilePtr& file) {
    if (detectContainer(*file) == Container::Safetensors) return {readSafetensors(file)};
    const TorchArchive archive(file);
    return findTensors(archive, archive.root());
}

/// Under ZeRO-3, a model that is saved without gathering has the shape (0,) for nearly every weight.
bool holdsPlaceholders(const std::vector<NamedTensor>& tensors) {
    int64_t weights = 0;
    int64_t empty = 0;
    for (const auto& [name, tensor] : tensors) {
        if (!name.ends_with(".weight")) continue;
        ++weights;
        empty += tensor.shape == Shape{0} ? 1 : 0;
    }
    return 2 * empty > weights;
}

void addWeightsFile(Reading& reading, const fs::path& path) {
    Checkpoint& checkpoint = reading.checkpoint();
    const InputFilePtr file = reading.open(path);
    reading.list({.path = path, .role = "weights"});
    const FoundTensors found = tensorsInFile(file);
    checkpoint.layout = detectContainer(*file) == Container::Safetensors ? "safetensors" : "torch file";
    reportUnsupported(reading, found, path);
    if (holdsPlaceholders(found.tensors)) {
        reading.blockExport(
            "placeholders",
            fmt::format("{} holds only ZeRO-3's empty placeholders, not weights. The weights are in "
                        "the global_step folder of that run: open that.",
                        path.string()),
            {}, path);
    }
    if (!found.otherValues.empty()) {
        reading.note("other-values",
                     fmt::format("An export leaves out what is no tensor: {}.", listNames(found.otherValues)),
                     {}, path);
    }

    std::map<ViewKey, std::string> owners;
    for (const auto& [name, view] : found.tensors) {
        Tensor& tensor = checkpoint.tensors[name];
        if (tensor.states[State::Weights]) {
            throw Error("{} holds a second tensor under the name {}. Rename one, or remove the stale shard.",
                        path.string(), name);
        }
        tensor.kind = isFloating(view.dtype) ? TensorKind::Parameter : TensorKind::Buffer;
        const auto [owner, isFirst] = owners.emplace(viewKeyOf(view), name);
        if (isFirst) {
            tensor.states[State::Weights] = stored(view);
        } else {
            tensor.owner = owner->second;
            tensor.states = checkpoint.tensors.find(tensor.owner)->states;
            checkpoint.ties.push_back({.alias = name, .owner = tensor.owner, .inOneStorage = true});
        }
    }
}

std::map<std::string, std::vector<std::string>> namesByShard(const fs::path& index) {
    const std::string text = readTextFile(index);
    std::map<std::string, std::vector<std::string>> shards;
    try {
        const JsonTable root = parseJsonTable(text);
        const auto map = root.find("weight_map");
        if (map == root.end() || !map->is_object() || map->empty()) throw Error("it has no weight_map");
        for (const auto& entry : map->items()) {
            if (!entry.value().is_string() || !isPlainName(entry.value().get<std::string>())) {
                throw Error("the file of {} is not a plain name in the same folder", entry.key());
            }
            shards[entry.value()].push_back(entry.key());
        }
    } catch (const Error& error) {
        throw Error("{} is not a usable index: {}. Copy it again.", index.string(), error.what());
    }
    return shards;
}

void addShards(Reading& reading, const fs::path& index) {
    reading.open(index);
    for (auto& [shard, names] : namesByShard(index)) {
        reading.job().throwIfCancelled();
        const fs::path path = index.parent_path() / shard;
        try {
            addWeightsFile(reading, path);
            std::erase_if(names, [&](const std::string& name) {
                return reading.checkpoint().tensors.find(name) != nullptr;
            });
            if (!names.empty())
                throw Error("{} lacks tensors that its index promises. Copy both again from one export.",
                            path.string());
        } catch (const Error& error) {
            reading.blockExport("damaged-file", error.what(), std::move(names), path);
        }
    }
}

}  // namespace

void readPlainWeights(Reading& reading) {
    Checkpoint& checkpoint = reading.checkpoint();
    const fs::path& path = checkpoint.location.path;
    checkpoint.layout = "sharded weights";
    if (path.native().ends_with(kIndexSuffix)) {
        addShards(reading, path);
    } else {
        addWeightsFile(reading, path);
    }
    if (checkpoint.tensors.size() == 0 && countOf(checkpoint.findings, Severity::Error) == 0) {
        throw Error("{} holds no tensors. If ZeRO-3 training saved it, the weights are in that run's "
                    "global_step folder: open that.",
                    path.string());
    }
    std::map<DType, int64_t> elements;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.kind == TensorKind::Parameter)
            elements[tensor.weights().dtype()] += tensor.weights().count();
    }
    if (!elements.empty())
        checkpoint.precision =
            std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
}

void reportPlaceholderFiles(Reading& reading) {
    if (reading.checkpoint().stage != 3) return;
    for (const fs::path& folder : reading.checkpoint().location.sideFolders()) {
        for (const std::string_view name : kEntryFiles) {
            const fs::path path = folder / name;
            try {
                if (name.ends_with(kIndexSuffix) || !isFile(path)) continue;
                const FoundTensors found = tensorsInFile(openInput(path));
                if (!found.tensors.empty() && !holdsPlaceholders(found.tensors)) continue;
            } catch (const Error&) {
                continue;  // not the file that was asked for
            }
            reading.warn(
                "placeholders",
                fmt::format("{} holds only ZeRO-3's empty placeholders, not weights: do not load it. The "
                            "weights are in {}, and an export rebuilds them.",
                            path.string(), reading.checkpoint().location.path.filename().string()),
                {}, path);
        }
    }
}

}  // namespace lens
