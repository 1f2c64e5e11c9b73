#include "core/transform/model_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/transform/in_place.h"
#include "core/transform/lora_names.h"
#include "core/transform/model_search.h"

namespace lens {
namespace {

using Modules = std::vector<std::string>;

std::string relativeTo(const std::string& module, const std::string& name) {
    return module.empty() ? name : name.substr(std::min(module.size() + 1, name.size()));
}

bool isInside(const Item& item, const std::string& module) {
    return item.name != module &&
           (isUnder(item.name, module) || isUnder(withoutPeftPrefix(item.name), module));
}

/// Those of the target's kind, or else whatever looks like a model.
Modules candidatesAmong(const StateDict& items, const TargetModel& model, LoraMode lora) {
    Modules wrapped = peftModelsAmong(items);
    if (lora == LoraMode::Adapter && !wrapped.empty()) return wrapped;
    Modules fitting = adaptedModelsAmong(items, model);
    if (lora == LoraMode::Merge && !fitting.empty()) return fitting;

    const Modules adapted = fitting;
    for (const std::string& module : modelsAmong(items, model)) {
        const auto holdsIt = [&](const std::string& outer) { return isUnder(module, outer); };
        if (std::ranges::none_of(adapted, holdsIt)) fitting.push_back(module);
    }
    std::ranges::sort(fitting);
    return fitting.empty() ? wrapped : fitting;
}

Modules everyModelAmong(const StateDict& items, const TargetModel& model) {
    Modules modules = candidatesAmong(items, model, LoraMode::None);
    const Modules known = modules;
    const bool isOneModel = std::ranges::count(known, "") > 0;
    for (const std::string& other : modelsOfAnyKindAmong(items)) {
        const auto overlaps = [&](const std::string& module) {
            return isUnder(other, module) || isUnder(module, other);
        };
        if (!isOneModel && std::ranges::none_of(known, overlaps)) modules.push_back(other);
    }
    std::erase(modules, "");
    return modules;
}

/// Empty if the whole is the model, or nothing is. Nothing if several would do.
std::optional<std::string> usualAmong(const Modules& candidates) {
    if (candidates.empty() || candidates[0].empty()) return "";
    return candidates.size() == 1 ? std::optional(candidates[0]) : std::nullopt;
}

void requireSubmodule(const StateDict& items, const std::string& module) {
    if (std::ranges::any_of(items, [&](const Item& item) { return isInside(item, module); })) return;
    const Modules models = everyModelAmong(items, {});
    throw Error(Code::BadSelection, "The checkpoint has no model or submodule '{}'. {}", module,
                models.empty() ? fmt::format("Its names are like {}.", items.empty() ? "" : items[0].name)
                               : fmt::format("Choose one of {}.", listNames(models)));
}

/// The outermost modules that neither hold `module` nor lie in it.
Modules modulesBeside(const std::string& module, const StateDict& items) {
    std::set<std::string> beside;
    for (const Item& item : items) {
        std::string outer = parentOf(withoutPeftPrefix(item.name));
        if (isInside(item, module) || isUnder(module, outer)) continue;
        while (!isUnder(module, parentOf(outer))) outer = parentOf(outer);
        beside.insert(outer);
    }
    return {beside.begin(), beside.end()};
}

bool isAdapted(const std::string& module, const StateDict& items) {
    return std::ranges::any_of(items, [&](const Item& item) {
        return item.name.find(".lora_A.") != std::string::npos && isInside(item, module);
    });
}

class Unwrapper {
public:
    Unwrapper(std::string chosen, Modules others) : chosen_(std::move(chosen)), others_(std::move(others)) {}

    StateDict unwrap(StateDict items) {
        for (Item& item : items) {
            const auto holdsIt = [&](const std::string& module) { return isInside(item, module); };
            const bool wasTrained = item.origin->kind == TensorKind::Parameter;
            if (std::ranges::any_of(others_, holdsIt)) {
                item.source = nullptr;
            } else if (holdsIt(chosen_)) {
                rename(item, nameInModel(item.name));
            } else if (wasTrained) {
                const std::string wrapper = parentOf(chosen_);
                rename(item,
                       holdsIt(wrapper) ? relativeTo(wrapper, withoutPeftPrefix(item.name)) : item.name);
            } else {
                untrained_.push_back(item.name);
                item.source = nullptr;
            }
        }
        std::erase_if(items, [](const Item& item) { return !item.source; });
        return items;
    }

    Finding note() const {
        Finding note(Code::ChoseModel, chosen_.empty() ? "Took the outermost model."
                                                       : fmt::format("Took the model inside '{}'.", chosen_));
        if (!others_.empty()) {
            note.message += fmt::format(" The checkpoint also holds {}, which this export leaves out.",
                                        listNames(others_));
            note = note.withRemedy(Remedy::ChooseModel);
        }
        if (!untrained_.empty())
            note.details.push_back(
                fmt::format("Left out what was not trained beside it: {}.", listNames(untrained_, 3)));
        return note;
    }

private:
    /// PEFT may have wrapped the model, a part of it, or its wrapper. The result is as if it had been the
    /// model.
    std::string nameInModel(const std::string& name) const {
        const std::string plain = withoutPeftPrefix(name);
        if (plain == name || !isUnder(plain, chosen_)) return relativeTo(chosen_, name);
        return std::string(kPeftPrefix) + relativeTo(chosen_, plain);
    }

    void rename(Item& item, std::string name) {
        const auto [other, isNew] = oldNames_.emplace(name, item.name);
        if (!isNew) {
            throw Error(Code::BadSelection, "{} and {} collide: outside their wrapper, both are {}.",
                        other->second, item.name, name)
                .withRemedy(Remedy::ExcludeTensor);
        }
        item.name = std::move(name);
    }

    std::string chosen_;
    Modules others_;
    Modules untrained_;
    std::unordered_map<std::string, std::string> oldNames_;
};

StateDict unwrapped(StateDict items, const std::string& module, const TargetModel& model, LoraMode lora,
                    Findings& findings) {
    if (!module.empty()) requireSubmodule(items, module);
    const Modules wrapped = peftModelsAmong(items);
    const bool isOneAdapter = lora == LoraMode::Adapter && module.empty() && wrapped == Modules{""};
    if (isOneAdapter) return items;

    Modules candidates = candidatesAmong(items, model, lora);
    // What looks like a model may be a part of one that is not known.
    Modules others = candidates.empty() && module.empty() ? Modules() : everyModelAmong(items, model);
    std::erase_if(candidates, [&](const std::string& candidate) { return !isUnder(candidate, module); });
    const std::optional<std::string> chosen = candidates.empty() ? module : usualAmong(candidates);
    if (!chosen) {
        throw Error(Code::UnclearModel, "The checkpoint holds {} that would do: {}. Choose one.",
                    plural(std::ssize(candidates), "model"), listNames(candidates));
    }

    std::erase_if(others, [&](const std::string& other) {
        return isUnder(*chosen, other) || (!chosen->empty() && isUnder(other, *chosen));
    });
    // Each part of a pipeline has a folder of its own, and each adapted model an adapter of its own.
    const bool takesOnePart = model.isDiffusers() && lora != LoraMode::Adapter;
    if (!chosen->empty() && (takesOnePart || lora != LoraMode::None)) {
        for (std::string& part : modulesBeside(*chosen, items)) {
            const auto holdsIt = [&](const std::string& other) { return isUnder(part, other); };
            if ((takesOnePart || isAdapted(part, items)) && std::ranges::none_of(others, holdsIt))
                others.push_back(std::move(part));
        }
    }
    Unwrapper unwrapper(*chosen, others);
    if (chosen->empty() && others.empty() && (wrapped.empty() || wrapped.back().empty())) return items;
    items = unwrapper.unwrap(std::move(items));
    if (!chosen->empty() || !others.empty()) findings.push_back(unwrapper.note());
    return items;
}

StateDict weightsOf(const TensorTable& tensors) {
    StateDict items;
    items.reserve(tensors.size());
    for (const Tensor& tensor : tensors)
        items.push_back({tensor.name, tensor.states[State::Weights], &tensor});
    return items;
}

ModelInfo infoOf(const StateDict& items, const std::string& module, std::string name) {
    ModelInfo info{std::move(name)};
    for (const Item& item : items) {
        if (!isInside(item, module)) continue;
        ++info.tensors;
        if (!item.origin->isAlias() && item.origin->kind != TensorKind::Buffer)
            info.parameters += item.source->count();
    }
    return info;
}

void addSubmodules(const StateDict& items, const TargetModel& model, const std::string& prefix, bool isMain,
                   std::vector<ModelInfo>& models) {
    const std::optional<std::string> usual = usualAmong(candidatesAmong(items, model, LoraMode::None));
    for (const std::string& module : everyModelAmong(items, model)) {
        models.push_back(infoOf(items, module, prefix + module));
        models.back().isUsual = isMain && module == usual;
        models.back().isSubmodule = true;
    }
}

}  // namespace

std::vector<ModelInfo> modelsIn(const Checkpoint& checkpoint) {
    const TargetModel model{.config = configOf(checkpoint)};
    std::vector<ModelInfo> models;
    if (!checkpoint.modelName.empty()) {
        const StateDict items = weightsOf(checkpoint.tensors);
        models.push_back(infoOf(items, "", checkpoint.modelName));
        models.back().isUsual = true;
        if (everyModelAmong(items, model).size() > 1)
            addSubmodules(items, model, checkpoint.modelName + '.', false, models);
    } else if (checkpoint.mainModel() == nullptr) {
        addSubmodules(weightsOf(checkpoint.tensors), model, "", true, models);
    }
    for (const SavedModel& saved : checkpoint.savedModels) {
        if (std::ranges::count(models, saved.name, &ModelInfo::name) > 0) continue;
        const StateDict items = weightsOf(saved.tensors);
        models.push_back(infoOf(items, "", saved.name));
        models.back().isUsual = saved.isMain;
        if (everyModelAmong(items, model).size() > 1)
            addSubmodules(items, model, saved.name + '.', false, models);
    }
    return models;
}

ChosenDict chooseDict(const CheckpointPtr& checkpoint, const ExportOptions& options) {
    const bool isForLightning = options.format == kLightningFormat;
    const bool needsModel = options.makesModel() || isForLightning || !options.averagedWith.empty();
    for (const SavedModel& saved : checkpoint->savedModels) {
        const bool isMeant =
            options.model.empty() ? saved.isMain && needsModel : isUnder(options.model, saved.name);
        if (!isMeant) continue;
        const bool isPutInPlace = isForLightning && !saved.isMain && options.model == saved.name;
        return {withSavedModel(checkpoint, isPutInPlace ? inPlaceOfTrained(*checkpoint, saved) : saved),
                relativeTo(saved.name, options.model)};
    }
    if (!checkpoint->modelName.empty() && isUnder(options.model, checkpoint->modelName))
        return {checkpoint, relativeTo(checkpoint->modelName, options.model)};
    const auto hasIt = [&](const Tensor& tensor) {
        return tensor.name.find(options.model) != std::string::npos;
    };
    if (checkpoint->savedModels.empty() || std::ranges::any_of(checkpoint->tensors, hasIt))
        return {checkpoint, options.model};
    Modules names;
    for (const ModelInfo& model : modelsIn(*checkpoint)) names.push_back(model.name);
    throw Error(Code::BadSelection, "The checkpoint has no model or submodule '{}'. Choose one of {}.",
                options.model, listNames(names));
}

Transform takeSubmodule(const std::string& module) {
    const auto apply = [module](StateDict items, Findings& /*findings*/) {
        requireSubmodule(items, module);
        std::erase_if(items, [&](const Item& item) { return !isInside(item, module); });
        return Unwrapper(module, {}).unwrap(std::move(items));
    };
    return {"take the submodule " + module, apply};
}

Transform unwrapModel(const std::string& module, const TargetModel& model, LoraMode lora) {
    return {"unwrap the model in " + module, [=](StateDict items, Findings& findings) {
                return unwrapped(std::move(items), module, model, lora, findings);
            }};
}

}  // namespace lens
