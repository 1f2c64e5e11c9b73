#include "core/layouts/torch/models.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/formats/tensor_walk.h"
#include "core/layouts/extra_state.h"
#include "core/layouts/saved_tensors.h"

namespace lens::torch {
namespace {

using Path = std::vector<std::string>;

/// The entries of one dict, and of the dicts within it.
struct StateDict {
    Path path;
    std::vector<const Entry*> entries;
    double elements = 0;
    bool hasModules = false;  // as against a few bare tensors

    std::string name() const { return path.empty() ? "top-level" : separatedBy(path, "."); }
};

bool isKeyOfModel(const Path& path) {
    static const RE2 kKey("model|module|state_dict|model_state(_dict)?");
    return !path.empty() && RE2::FullMatch(path.back(), kKey);
}

bool isOfAverage(const Path& path) {
    static const RE2 kAverage(R"((^|[_\W])(?i:ema|swa|averaged?)($|[_\W]|[A-Z][a-z]))");
    return RE2::PartialMatch(separatedBy(path, "."), kAverage);
}

bool isOfModule(const Entry& entry) {
    return isNamedLikeAParameter(entry.path.back()) || entry.path.back().find('.') != std::string::npos;
}

/// As against a generator's state, a counter or a metric.
bool looksLikeWeights(const Entry& entry) {
    if (!entry.tensor) return !entry.obstacle.empty();
    if (!entry.tensor->shape().empty() && isOfModule(entry)) return true;
    return entry.tensor->count() > 1 && isFloating(entry.tensor->dtype());
}

bool isStateOfGenerator(const Entry& entry) {
    static const RE2 kName(R"(((torch|cpu|cuda)_)?rng(_state)?)");
    return entry.tensor && entry.tensor->dtype() == DType::U8 && RE2::FullMatch(entry.path.back(), kName);
}

Path dictOf(const Entry& entry) {
    return {entry.path.begin(), entry.path.end() - 1};
}

std::set<Path> pathsOfModels(const std::vector<const Entry*>& entries) {
    std::set<Path> paths;
    for (const Entry* entry : entries) {
        const Path dict = dictOf(*entry);
        if (std::ranges::any_of(dict, isExtraStateName)) continue;
        if (looksLikeWeights(*entry) || (entry->tensor && isKeyOfModel(dict))) paths.insert(dict);
    }
    if (!paths.empty()) return paths;
    for (const Entry* entry : entries) {
        if (entry->tensor) paths.insert(dictOf(*entry));
    }
    return paths;
}

/// The outermost model that holds the entry, but for an average within it. The top level holds only its own
/// tensors and extra state, as all else lies there too.
std::optional<Path> modelOf(const Entry& entry, const std::set<Path>& models) {
    const Path dict = dictOf(entry);
    const bool isExtraState = isExtraStateName(entry.path.front());
    if (dict.empty() || isExtraState) {
        const bool isOfModel = isExtraState || (!entry.isValue() && !isStateOfGenerator(entry));
        return models.contains({}) && isOfModel ? std::optional(Path()) : std::nullopt;
    }
    const bool isOwnAverage = isOfAverage(dict) && models.contains(dict);
    for (Path outer; outer.size() < dict.size();) {
        outer.push_back(dict[outer.size()]);
        if (models.contains(outer) && (!isOwnAverage || isOfAverage(outer))) return outer;
    }
    return std::nullopt;
}

/// Whether it has the key of a model, in a dict that holds all its rivals. A teacher may have such a key too.
bool isUsualAmong(const StateDict& model, const std::vector<const StateDict*>& rivals) {
    if (!isKeyOfModel(model.path)) return false;
    return std::ranges::all_of(rivals, [&model](const StateDict* rival) {
        return !rival->hasModules ||
               (rival->path.size() >= model.path.size() &&
                std::equal(model.path.begin(), model.path.end() - 1, rival->path.begin()));
    });
}

/// Null if it is unclear.
const StateDict* trainedAmong(const std::vector<StateDict>& models) {
    if (models.size() == 1) return models.data();
    const double largest = std::ranges::max(models, {}, &StateDict::elements).elements;
    const auto isLarge = [largest](const StateDict& model) { return 2 * model.elements >= largest; };
    std::vector<const StateDict*> rivals;
    for (const StateDict& model : models) {
        const bool isMinor =
            !isLarge(model) && !isKeyOfModel(model.path) && (!model.hasModules || model.path.empty());
        if (!isOfAverage(model.path) && !isMinor) rivals.push_back(&model);
    }
    std::vector<const StateDict*> usual = rivals;
    std::erase_if(usual, [&](const StateDict* model) {
        return model->path.empty() ? !model->hasModules : !isUsualAmong(*model, rivals);
    });
    if (usual.size() == 1) return usual[0];
    return rivals.size() == 1 && isLarge(*rivals[0]) ? rivals[0] : nullptr;
}

/// The files do not say which names are buffers.
bool isSurelyBuffer(const std::string& name, DType dtype) {
    static const RE2 kBuffer(R"((^|\.)(running_(mean|var)|inv_freq|freqs_cis|(cos|sin)_cached)$)");
    return !isFloating(dtype) || RE2::PartialMatch(name, kBuffer);
}

void addTensor(const std::string& name, const Entry& entry, TensorTable& tensors) {
    Tensor& tensor = tensors[name];
    if (tensor.states[State::Weights]) throw Malformed("it holds a second tensor under the name {}", name);
    tensor.kind = isSurelyBuffer(name, entry.tensor->dtype()) ? TensorKind::Buffer : TensorKind::Parameter;
    tensor.states[State::Weights] = tensor.states[State::Module] = entry.tensor;
    tensor.isStoredByName = true;
    if (!entry.replica) return;
    // Each rank keeps its own buffers. Parameters that differ were cut by hand, or are of different saves.
    const bool isMatrix = tensor.kind != TensorKind::Buffer && entry.tensor->shape().size() > 1;
    const bool mustAgree = entry.isCut || isMatrix || isNamedLikeAParameter(name);
    if (mustAgree || tensor.kind != TensorKind::Buffer)
        tensor.copies.push_back(
            {.holder = mustAgree ? Copy::Holder::Replica : Copy::Holder::OtherRank, .source = entry.replica});
}

Findings findingsOfLeftOut(const FoundTensors& leftOut, const TensorTable& tensors, const fs::path& save) {
    Findings findings;
    if (auto finding =
            findingOfUnsupported(leftOut, save, "Load the checkpoint with torch, and save the full tensors."))
        findings.push_back(std::move(*finding));
    if (auto finding = findingOfExtraState(leftOut.extraState)) findings.push_back(std::move(*finding));
    const auto flat = std::ranges::find_if(
        tensors, [](const Tensor& tensor) { return tensor.name.ends_with("flat_param"); });
    if (flat != tensors.end()) {
        const std::string message =
            fmt::format("{} holds FSDP's flat parameters, such as {}, and no file says which tensors lie in "
                        "them. Load it with FSDP, and save a SHARDED_STATE_DICT.",
                        save.string(), flat->name);
        findings.emplace_back(Code::UnsupportedLayout, message, save);
    }
    return findings;
}

SavedModel modelFrom(const StateDict& dict, const std::vector<Entry>& all, const fs::path& save) {
    SavedModel model{.name = dict.name()};
    FoundTensors leftOut;
    std::map<const Entry*, std::string> names;
    for (const Entry* entry : dict.entries) {
        const Path own(entry->path.begin() + std::ssize(dict.path), entry->path.end());
        const std::string name = separatedBy(own, ".");
        const auto owner = entry->sameAs ? names.find(&all[*entry->sameAs]) : names.end();
        if (!entry->obstacle.empty()) {
            leftOut.unsupported.push_back({name, entry->obstacle});
        } else if (!entry->tensor || std::any_of(own.begin(), own.end() - 1, isExtraStateName)) {
            leftOut.extraState.push_back(name);
        } else if (owner != names.end() && model.tensors.find(name) == nullptr) {
            const Tensor first = *model.tensors.find(owner->second);
            model.tensors[name] = {
                .name = name, .kind = first.kind, .states = first.states, .owner = first.name};
            model.ties.push_back({name, first.name, {"Each rank stores one tensor under both names."}});
        } else {
            addTensor(name, *entry, model.tensors);
            names[entry] = name;
        }
    }
    model.findings = findingsOfLeftOut(leftOut, model.tensors, save);
    return model;
}

Finding findingOfSeveral(const Contents& contents, bool isAnyTrained) {
    const std::string others = listNames(namesOfOtherModels(contents.savedModels));
    if (isAnyTrained) {
        return {Code::OtherModels,
                fmt::format("These are the weights under {}. The checkpoint also keeps weights "
                            "under {}, which an export leaves out.",
                            contents.modelName, others)};
    }
    return Finding(
               Code::OtherModels,
               fmt::format("The checkpoint keeps weights under {}. Unless one is chosen, a state dict of it "
                           "has them all, under their full paths.",
                           others))
        .asWarning();
}

}  // namespace

std::vector<const Entry*> addModels(Reading& reading, const std::vector<Entry>& entries,
                                    const Optimizers& optimizers, const fs::path& save, Contents& contents) {
    std::vector<const Entry*> candidates;
    for (const Entry& entry : entries) {
        if (!optimizers.entries.contains(&entry)) candidates.push_back(&entry);
    }
    const std::set<Path> paths = pathsOfModels(candidates);
    std::map<Path, StateDict> byPath;
    StateDict all;
    std::vector<const Entry*> rest;
    for (const Entry* entry : candidates) {
        const std::optional<Path> path = modelOf(*entry, paths);
        (path ? all.entries : rest).push_back(entry);
        if (!path) continue;
        StateDict& model = byPath.try_emplace(*path, StateDict{*path}).first->second;
        model.entries.push_back(entry);
        model.hasModules = model.hasModules || isOfModule(*entry);
        model.elements += entry->tensor ? static_cast<double>(entry->tensor->count()) : 0;
    }
    std::vector<StateDict> models;
    models.reserve(byPath.size());
    for (auto& [path, model] : byPath) models.push_back(std::move(model));
    if (models.empty()) return rest;

    const StateDict* trained = trainedAmong(models);
    SavedModel main = modelFrom(trained != nullptr ? *trained : all, entries, save);
    for (Finding& finding : main.findings) reading.report(std::move(finding));
    contents.tensors = std::move(main.tensors);
    contents.ties = std::move(main.ties);
    for (const StateDict& model : models) {
        if (&model != trained) contents.savedModels.push_back(modelFrom(model, entries, save));
    }
    if (trained != nullptr) contents.modelName = trained->name();
    if (models.size() > 1) reading.report(findingOfSeveral(contents, trained != nullptr));
    return rest;
}

}  // namespace lens::torch
