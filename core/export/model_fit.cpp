// transformers raises no error for a name that it does not know, nor for one that it misses: it leaves that
// weight random. So before a folder is written, its tensors are held against two witnesses. The config,
// through the table of architectures, gives the outer modules, the numbers of layers and the embedding's
// size. The base gives every name and shape.

#include "core/export/model_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/export/base_fit.h"
#include "core/formats/model_config.h"
#include "core/transform/model_search.h"

namespace lens {
namespace {

class ConfigFit {
public:
    ConfigFit(const TargetModel& model, const Architecture& architecture, const StateDict& items, Fit& fit)
        : model_(model), architecture_(architecture), items_(items), fit_(fit) {
        for (const Item& item : items) place(item);
    }

    bool hasAnyPlace() const { return !modules_.empty(); }

    void refuseStrangers() {
        misfit(fmt::format("describes {}, with names such as {}, but the checkpoint's are like {}",
                           architecture_.name,
                           architecture_.embedding.empty() ? listNames(architecture_.required, 2)
                                                           : architecture_.embedding,
                           items_[0].name),
               {});
    }

    void remarkOnStrangers() {
        const auto remark = [&](std::vector<std::string> names, Severity severity, std::string_view what) {
            if (names.empty()) return;
            const std::string message = fmt::format(
                "{} has no place for {}: {} written beside the model, and a loader will pass over it.",
                architecture_.name, listNames(names, 3), what);
            fit_.remarks.push_back({Code::NoPlace, message, model_.configFile, std::move(names)});
            fit_.remarks.back().severity = severity;
        };
        remark(valueHead_, Severity::Note, "this value head is");
        remark(strangers_, Severity::Warning, "what was trained there is");
    }

    void requireModules() {
        std::vector<std::string> missing;
        for (const std::string& module : architecture_.required) {
            if (!modules_.contains(module) && !isTiedBack(module + ".weight")) missing.push_back(module);
        }
        if (missing.empty()) return;
        misfit(
            fmt::format(
                "describes {}, whose {} the checkpoint lacks, so a loader would fill that with random values",
                architecture_.name, listNames(missing)),
            missing);
        Finding& refusal = fit_.misfits.back();
        refusal.details.emplace_back(
            "If another class was trained, put its name under `architectures` there.");
        const auto isOfBareModel = [&](const std::string& module) {
            return isUnder(module, architecture_.prefix);
        };
        if ((strangers_.empty() && valueHead_.empty()) || std::ranges::any_of(missing, isOfBareModel)) return;
        refusal.details.push_back(fmt::format(
            "If the head is your own, choose the model '{}': that is written bare, with the head beside it.",
            architecture_.prefix));
        refusal = refusal.withRemedy(Remedy::ChooseModel);
    }

    void requireLayers(bool mayLackSome) {
        for (const auto& [stack, numbers] : layers_) {
            const std::string& key = architecture_.stacks.at(stack);
            const std::optional<int64_t> stated = sizeAt(model_.config, key);
            const int64_t reached = *numbers.rbegin() + 1;
            if (!stated || (reached <= *stated && (mayLackSome || std::ssize(numbers) == *stated))) continue;
            misfit(fmt::format("sets {} to {}, but {} has {}, numbered up to {}", key, *stated, stack,
                               plural(std::ssize(numbers), "layer"), reached - 1),
                   {stack});
        }
    }

    void requireSizes() {
        std::vector<std::string> names{architecture_.embedding};
        if (architecture_.ties.contains(architecture_.head)) names.push_back(architecture_.head);
        for (const std::string& name : names) {
            const Item* item = findByLiveName(items_, architecture_, name);
            if (item == nullptr || item->origin->quantized || item->source->shape().size() != 2) continue;
            requireSize(*item, 0, architecture_.vocabularyKey);
            if (name == architecture_.embedding) requireSize(*item, 1, architecture_.widthKey);
        }
    }

private:
    void place(const Item& item) {
        const std::string live = architecture_.spelling.live(item.name).name;
        if (architecture_.ignored.matches(live)) return;
        if (const std::string* module = architecture_.outerModuleOf(live)) {
            modules_.insert(*module);
        } else if (!model_.isFromBase(item) && item.origin->kind != TensorKind::Buffer) {
            const bool isValueHead = isUnder(live, "v_head") || isUnder(live, "value_head");
            (isValueHead ? valueHead_ : strangers_).push_back(item.name);
        }
        const auto layer = architecture_.layerOf(live);
        if (layer && !isForOtherReaders(*layer, model_.config)) layers_[layer->stack].insert(layer->number);
    }

    bool isTiedBack(const std::string& name) const {
        return std::ranges::any_of(architecture_.ties, [&](const auto& tie) {
            const auto& [alias, owner] = tie;
            return (alias == name || owner == name) && restoresAlias(model_.config, architecture_, alias) &&
                   findByLiveName(items_, architecture_, alias == name ? owner : alias) != nullptr;
        });
    }

    void requireSize(const Item& item, size_t axis, const std::string& key) {
        const std::optional<int64_t> stated = sizeAt(model_.config, key);
        if (!stated || stated == item.source->shape()[axis]) return;
        misfit(fmt::format("sets {} to {}, but {} has the shape {}", key, *stated, item.name,
                           formatShape(item.source->shape())),
               {item.name});
    }

    void misfit(const std::string& fault, std::vector<std::string> tensors) {
        const std::string message =
            fmt::format("{} {}. Put the config.json of the model as it was trained beside the checkpoint.",
                        model_.configFile.string(), fault);
        Finding finding(Code::ConfigMismatch, message, model_.configFile, std::move(tensors));
        fit_.misfits.push_back(model_.isConfigTheBases ? finding.withRemedy(Remedy::ChooseBase) : finding);
    }

    const TargetModel& model_;
    const Architecture& architecture_;
    const StateDict& items_;
    Fit& fit_;
    std::set<std::string> modules_;
    std::map<std::string, std::set<int64_t>> layers_;
    std::vector<std::string> strangers_;
    std::vector<std::string> valueHead_;
};

/// Of a class that is not known, one thing can still be told: a language model has its head outermost,
/// unless it stands beside other parts, such as a vision tower.
Findings suspectWrapper(const TargetModel& model, const StateDict& items) {
    std::vector<std::string> wrappers = modelsOfAnyKindAmong(items);
    std::erase_if(wrappers, [&](const std::string& module) {
        const auto isItsHead = [&](const Item& item) {
            return isHeadName(item.name) && isUnder(item.name, module);
        };
        return module.empty() || std::ranges::none_of(items, isItsHead);
    });
    const bool mayHaveParts = hasInnerModels(model.config);
    const auto speaksAgainst = [&](const Item& item) {
        const auto holdsIt = [&](const std::string& module) { return isUnder(item.name, module); };
        return (mayHaveParts || isHeadName(item.name)) && std::ranges::none_of(wrappers, holdsIt);
    };
    if (wrappers.empty() || std::ranges::any_of(items, speaksAgainst)) return {};

    const std::string message = fmt::format(
        "The checkpoint has a whole model inside {}. If that is a trainer's wrapper, a loader would take "
        "none of its weights. The class in {} is not one that Shardlens knows, so it cannot tell.",
        listNames(wrappers), model.configFile.string());
    return {Finding(Code::UnclearModel, message, model.configFile, std::move(wrappers))};
}

/// A diffusers model has several outer modules, and none is called as a part of a pipeline is.
Findings suspectPipeline(const TargetModel& model, const StateDict& items) {
    std::set<std::string> outer;
    for (const Item& item : items) outer.insert(item.name.substr(0, item.name.find('.')));
    if (outer.size() > 1 && !outer.contains("unet") && !outer.contains("vae")) return {};

    const std::string message = fmt::format(
        "The checkpoint's tensors are inside {}. If that is a trainer's wrapper, diffusers would take none "
        "of them, and {} does not tell. Choose the model, or supply the untrained one as the base.",
        listNames({outer.begin(), outer.end()}), model.configFile.string());
    return {Finding(Code::UnclearModel, message, model.configFile).withRemedy(Remedy::ChooseBase)};
}

Fit fitOfUnknownClass(const TargetModel& model, const StateDict& items, bool isSelection) {
    Fit fit{{Proof::Kind::Fit, Proof::Outcome::Impossible,
             "that the tensors fit an architecture whose names are not known"}};
    if (model.isDiffusers() && !isSelection) fit.misfits = suspectPipeline(model, items);
    // Only custom code has been seen to hold its language model in that way.
    for (const Finding& suspicion : suspectWrapper(model, items)) {
        if (model.config.contains("auto_map")) {
            fit.remarks.push_back(suspicion.asWarning());
        } else {
            fit.misfits.push_back(suspicion);
        }
    }
    return fit;
}

}  // namespace

Fit proveFit(const TargetModel& model, const StateDict& items, const FitQuestion& question) {
    const ArchitecturePtr architecture = model.architectureOrBases();
    if (!architecture || architecture->isOpaque) return fitOfUnknownClass(model, items, question.isSelection);

    Fit fit;
    ConfigFit config(model, *architecture, items, fit);
    if (!config.hasAnyPlace() && !question.isSelection) {
        config.refuseStrangers();
    } else {
        config.remarkOnStrangers();
        if (model.architecture && !question.isSelection) config.requireModules();
        config.requireLayers(question.isSelection);
        config.requireSizes();
    }
    const bool isHeldAgainstBase =
        model.base && holdAgainstBase(model, *architecture, items, question, fit.misfits);

    const std::string_view witnesses = !isHeldAgainstBase   ? "config.json"
                                       : model.architecture ? "config.json and the base"
                                                            : "the base";
    fit.proof = {Proof::Kind::Fit, fit.misfits.empty() ? Proof::Outcome::Passed : Proof::Outcome::Failed,
                 fmt::format("the names and sizes against {}", witnesses)};
    return fit;
}

}  // namespace lens
