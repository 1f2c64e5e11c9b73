#include "core/layouts/saved_models.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/base/limits.h"
#include "core/layouts/extra_state.h"
#include "core/layouts/placeholders.h"
#include "core/layouts/saved_tensors.h"

namespace lens {
namespace {

using pickle::Value;

/// An optimizer that averages the weights may keep them under such a key too.
bool isOptimizersKey(std::string_view key) {
    static const RE2 kKey("(?i)optim|scheduler|^opt(_|$)|exp_avg|momentum(s|_buffers?)?$");
    static const RE2 kAverage(R"((?i)(^|[_.\W])ema($|[_.\W]))");
    return RE2::PartialMatch(key, kKey) && !RE2::PartialMatch(key, kAverage);
}

bool isListOfTensors(Value list) {
    return list.size() > 0 && std::ranges::all_of(list.items(), TorchArchive::isTensor);
}

/// Mostly tensors, and one of them named like a parameter. A dict of scores by file name has only numbers.
bool holdsWeights(Value dict) {
    static const RE2 kParameter(R"(\.|weight|bias)");
    size_t tensors = 0;
    bool hasParameter = false;
    for (const auto& [key, value] : dict.entries()) {
        const std::string_view name = key.text().value_or("");
        if (!TorchArchive::isTensor(value) && !isExtraStateName(name)) continue;
        ++tensors;
        const Value sizes = value.arguments().at(2);
        const bool isNumber = sizes.kind() == pickle::Kind::Tuple && sizes.size() == 0;
        hasParameter = hasParameter || (!isNumber && RE2::PartialMatch(name, kParameter));
    }
    return hasParameter && 2 * tensors > dict.entryCount();
}

class ModelSearch {
public:
    explicit ModelSearch(const TorchArchive& archive) : archive_(archive) {}

    void visit(const std::string& path, std::string_view key, Value value, int depth) {
        constexpr int kDeepest = 4;
        constexpr size_t kMostModels = 32;
        if (isOptimizersKey(key) || models.size() == kMostModels || std::ssize(path) > limits::kNameBytes)
            return;
        if (!(value.isDict() || value.isSequence()) || !seen_.insert(value.id()).second) return;
        if (holdsWeights(value)) return add(path, value);
        if (isListOfTensors(value)) {
            // Few lists turn out to be models, so they must leave room for the dicts.
            if (models.size() < kMostModels / 2) add(path, value);
            return;
        }
        if (depth == kDeepest) return;
        const auto descend = [&](const std::string& innerKey, Value inner) {
            visit(fmt::format("{}.{}", path, innerKey), innerKey, inner, depth + 1);
        };
        for (const auto& [innerKey, inner] : value.entries()) {
            if (inner.isDict() || inner.isSequence()) descend(keyText(innerKey), inner);
        }
        for (size_t index = 0; index < std::min(value.size(), kMostModels); ++index)
            descend(std::to_string(index), value.at(index));
    }

    std::vector<SavedModel> models;

private:
    void add(const std::string& name, Value weights) {
        const fs::path& file = archive_.file()->path();
        const FoundTensors found = findTensors(archive_, weights);
        SavedModel model{.name = name, .isUnnamed = !weights.isDict()};
        addSavedTensors(found.tensors, file, model.tensors, model.ties);
        if (const auto unsupported = findingOfUnsupported(found, file))
            model.findings.push_back(*unsupported);
        if (const auto extra = findingOfExtraState(found.extraState)) model.findings.push_back(*extra);
        if (const auto hollow = findingOfPlaceholders(model.tensors, file)) model.findings.push_back(*hollow);
        models.push_back(std::move(model));
    }

    const TorchArchive& archive_;
    std::unordered_set<pickle::NodeId> seen_;
};

using TensorList = std::vector<const Tensor*>;

bool haveShapesOf(const TensorList& parameters, const TensorTable& list) {
    return std::ranges::equal(parameters, list, [](const Tensor* parameter, const Tensor& listed) {
        return parameter->weights().shape() == listed.weights().shape();
    });
}

/// By "" for the whole model, and by "unet." and the like for its outer modules.
std::map<std::string, TensorList> parametersByModule(const TensorTable& weights) {
    constexpr int kDeepest = 2;
    std::map<std::string, TensorList> modules;
    for (const Tensor& tensor : weights) {
        const bool isStatistic =
            tensor.name.ends_with(".running_mean") || tensor.name.ends_with(".running_var");
        if (tensor.isAlias() || tensor.kind == TensorKind::Buffer || isStatistic) continue;
        size_t end = 0;
        for (int depth = 0; depth <= kDeepest && (depth == 0 || end > 0); ++depth) {
            modules[tensor.name.substr(0, end)].push_back(&tensor);
            end = tensor.name.find('.', end) + 1;
        }
    }
    return modules;
}

/// None unless the list has the shapes of just one module's parameters, or of its trained ones.
TensorList parametersLike(const TensorTable& list, const TensorTable& weights) {
    constexpr size_t kFewestOfAPart = 3;  // any layer's weight and bias might fit by chance
    TensorList found;
    for (auto& [module, parameters] : parametersByModule(weights)) {
        if (!module.empty() && list.size() < kFewestOfAPart) break;
        if (!haveShapesOf(parameters, list))
            std::erase_if(parameters,
                          [](const Tensor* tensor) { return tensor->kind == TensorKind::Frozen; });
        if (!haveShapesOf(parameters, list)) continue;
        if (module.empty()) return parameters;
        if (!found.empty() && found != parameters) return {};
        found = parameters;
    }
    return found;
}

void giveNames(SavedModel& model, const TensorTable& weights) {
    const TensorList parameters = parametersLike(model.tensors, weights);
    if (parameters.empty() || !model.ties.empty()) return;

    TensorTable named;
    for (size_t index = 0; index < parameters.size(); ++index)
        named[parameters[index]->name].states = model.tensors.at(index).states;
    for (const Tensor& alias : weights) {
        const Tensor* owner = alias.isAlias() ? named.find(alias.owner) : nullptr;
        if (owner == nullptr) continue;
        const States states = owner->states;
        named[alias.name] = {.name = alias.name, .states = states, .owner = alias.owner};
        model.ties.push_back({alias.name, alias.owner, {"The trained model ties the two names."}});
    }
    model.tensors = std::move(named);
    model.isUnnamed = false;
}

}  // namespace

std::vector<SavedModel> findSavedModels(const TorchArchive& archive,
                                        bool (*isSearched)(std::string_view key)) {
    if (holdsWeights(archive.root())) return {};
    ModelSearch search(archive);
    for (const auto& [key, value] : archive.root().entries()) {
        const auto name = key.text();
        if (name && isSearched(*name)) search.visit(std::string(*name), *name, value, 1);
    }
    return std::move(search.models);
}

void nameListedWeights(std::vector<SavedModel>& models, const TensorTable& weights) {
    for (SavedModel& model : models) {
        if (model.isUnnamed) giveNames(model, weights);
    }
    std::erase_if(models, [](const SavedModel& model) { return model.isUnnamed; });
}

}  // namespace lens
