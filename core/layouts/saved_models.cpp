#include "core/layouts/saved_models.h"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>

#include "core/base/limits.h"
#include "core/layouts/extra_state.h"
#include "core/layouts/placeholders.h"
#include "core/layouts/saved_tensors.h"

namespace lens {
namespace {

using pickle::Value;

constexpr std::string_view kListKey = "shadow_params";  // of torch_ema, and of diffusers' EMAModel

bool isOptimizersKey(std::string_view key) {
    static const RE2 kKey("(?i)optim|scheduler|^opt(_|$)|exp_avg|momentum");
    return RE2::PartialMatch(key, kKey);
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
        if (!(value.isDict() || key == kListKey) || !seen_.insert(value.id()).second) return;
        if (holdsWeights(value) || (key == kListKey && TorchArchive::isTensor(value.at(0))))
            return add(path, value);
        if (depth == kDeepest) return;
        for (const auto& [innerKey, inner] : value.entries()) {
            const auto name = innerKey.text();
            if (name && std::ssize(*name) < limits::kNameBytes)
                visit(fmt::format("{}.{}", path, *name), *name, inner, depth + 1);
        }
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

bool haveShapesOf(const std::vector<const Tensor*>& parameters, const TensorTable& list) {
    return std::ranges::equal(parameters, list, [](const Tensor* parameter, const Tensor& listed) {
        return parameter->weights().shape() == listed.weights().shape();
    });
}

void giveNames(SavedModel& model, const TensorTable& weights) {
    std::vector<const Tensor*> parameters;
    for (const Tensor& tensor : weights) {
        const bool isStatistic =
            tensor.name.ends_with(".running_mean") || tensor.name.ends_with(".running_var");
        if (!tensor.isAlias() && tensor.kind != TensorKind::Buffer && !isStatistic)
            parameters.push_back(&tensor);
    }
    if (!haveShapesOf(parameters, model.tensors))
        std::erase_if(parameters, [](const Tensor* tensor) { return tensor->kind == TensorKind::Frozen; });
    if (!haveShapesOf(parameters, model.tensors) || !model.ties.empty()) return;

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

std::vector<std::string> namesOfOtherModels(const std::vector<SavedModel>& models) {
    std::vector<std::string> names;
    for (const SavedModel& model : models) {
        if (!model.isMain) names.push_back(model.name);
    }
    return names;
}

}  // namespace lens
