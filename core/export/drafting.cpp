#include "core/export/drafting.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis/comparison.h"
#include "core/export/adapter.h"
#include "core/export/evidence.h"
#include "core/export/lightning.h"
#include "core/model/derived.h"
#include "core/transform/average.h"
#include "core/transform/lora.h"
#include "core/transform/lora_names.h"
#include "core/transform/model_choice.h"
#include "core/transform/model_settings.h"
#include "core/transform/model_ties.h"
#include "core/transform/names.h"
#include "core/transform/publish.h"
#include "core/transform/quantize.h"

namespace lens {
namespace {

class Drafter {
public:
    Drafter(ExportInputs& inputs, const ExportOptions& options, Planning planning, Job& job)
        : inputs_(inputs),
          model_(inputs.model),
          options_(options),
          planning_(planning),
          job_(job),
          draft_(draftOf(*inputs.checkpoint, options.state)) {}

    Draft run() {
        append(draft_.findings, inputs_.findings);
        if (options_.lora != LoraMode::None) {
            takeLora();
        } else if (options_.modelFolder || options_.namingInEffect() == Naming::Published) {
            takeModel();
        } else {
            takeTensors();
        }

        const bool isFolder = options_.modelFolder && options_.lora != LoraMode::Adapter;
        const bool publishes = options_.namingInEffect() == Naming::Published;
        const std::string_view task =
            inputs_.adapterConfig ? inputs_.adapterConfig->classificationTask() : "";
        if (isFolder || publishes) settleClass(model_, task, draft_);
        if (isFolder) fitConfigToTensors();
        if (!isFolder && options_.ties == TiePolicy::Drop)
            joinEqualTies(inputs_.checkpoint->ties, equality(), draft_.items);
        if (publishes && options_.lora != LoraMode::Adapter) apply(publishNames(model_));
        if (!inputs_.earlier.empty()) takeMean();
        if (inputs_.lightning) apply(carryLightningState(inputs_.lightning));
        return std::move(draft_);
    }

private:
    void takeTensors() {
        if (!inputs_.submodule.empty()) apply(takeSubmodule(inputs_.submodule));
        apply(applyNameRules(options_.names));
    }

    void takeModel() {
        // A prefix that the user copied from the saved names must still be there when its turn comes.
        const bool rulesComeFirst =
            std::ranges::any_of(options_.names.stripPrefixes, [&](const std::string& prefix) {
                return std::ranges::any_of(draft_.items,
                                           [&](const Item& item) { return item.name.starts_with(prefix); });
            });
        const bool filtersMayChoose = !options_.names.include.empty() || !options_.names.exclude.empty();
        const bool isFilteredFirst = inputs_.submodule.empty() && (rulesComeFirst || filtersMayChoose);
        if (isFilteredFirst && !rulesComeFirst) apply(stripWrappers());
        if (isFilteredFirst) apply(applyNameRules(options_.names));
        unwrap();
        if (options_.modelFolder) refuseAdapterNames(inputs_, options_, draft_.items);
        if (inputs_.base) apply(fillFromBase(model_));
        if (!isFilteredFirst) apply(applyNameRules(options_.names));
    }

    void takeLora() {
        unwrap();
        inputs_.adapterConfig = findAdapterConfig(inputs_, options_, draft_.items);
        apply(options_.lora == LoraMode::Adapter
                  ? extractAdapter(*inputs_.adapterConfig, model_)
                  : mergeAdapter(*inputs_.adapterConfig, model_, chosenArithmetic()));
        apply(applyNameRules(options_.names));
    }

    /// Each step is drafted by itself first, so that it is merged models that are averaged.
    void takeMean() {
        if (options_.precision().isFp8() && model_.architecture)
            apply(keepProjectionsPrecise(model_.architecture));
        std::vector<StepItems> steps;
        for (ExportInputs& step : inputs_.earlier) {
            Draft draft = Drafter(step, options_, planning_, job_).run();
            for (Item& item : draft.items) item.addends = tensorsBehind(item, *step.checkpoint);
            draft_.history.insert(draft_.history.end(), draft.history.begin(), draft.history.end());
            steps.push_back({step.checkpoint->location.title(), std::move(draft.items)});
            warnOfOtherConfig(*step.checkpoint);
        }
        apply(averageWith(std::move(steps), inputs_.checkpoint->location.title(), options_.dtype));
    }

    void warnOfOtherConfig(const Checkpoint& step) {
        const std::string& theirs = step.facts.modelConfigJson;
        const std::string& own = inputs_.checkpoint->facts.modelConfigJson;
        if (theirs.empty() || own.empty() || theirs == own) return;
        draft_.findings.emplace_back(
            Code::OtherConfig,
            fmt::format("{} has another config.json than {}. Make sure that they are steps of one model.",
                        step.location.title(), inputs_.checkpoint->location.title()));
    }

    void unwrap() {
        const auto isInSubmodule = [&](const Item& item) { return isUnder(item.name, inputs_.submodule); };
        const bool isNamedWithWrappers =
            !inputs_.submodule.empty() && std::ranges::any_of(draft_.items, isInSubmodule);
        if (!isNamedWithWrappers) apply(stripWrappers());
        apply(unwrapModel(inputs_.submodule, model_, options_.lora));
        if (isNamedWithWrappers) apply(stripWrappers());
        model_.architecture = likelyArchitecture();
    }

    /// From the names as they are so far, which may be only an adapter's.
    ArchitecturePtr likelyArchitecture() const {
        if (model_.config.is_null()) return nullptr;
        Outline own;
        for (const Item& item : draft_.items)
            own.add(options_.lora != LoraMode::None ? parseLoraName(item.name).merged : item.name);
        return architectureFor(model_.config, own, inputs_.base ? outlineOfBase() : Outline());
    }

    /// With and without each prefix under which a class of its type holds the bare model.
    Outline outlineOfBase() const {
        std::set<std::string> prefixes;
        for (const ArchitecturePtr& known : architecturesOfType(model_.config))
            prefixes.insert(known->prefix.empty() ? "" : known->prefix + '.');
        const Outline saved = outlineOf(weightsWithDroppedTies(*inputs_.base));
        Outline outline = saved;
        for (const std::string& name : saved.names()) {
            const std::string first = name.substr(0, name.find('.') + 1);
            const std::string bare = prefixes.contains(first) ? name.substr(first.size()) : name;
            for (const std::string& prefix : prefixes) outline.add(prefix + bare);
        }
        return outline;
    }

    void fitConfigToTensors() {
        if (model_.isDiffusers()) return;
        settleSizes(model_, inputs_.mayHaveNewTokens, draft_);
        reconcileTies(model_, equality(), draft_);
        if (model_.architecture) apply(keepPrecise(model_.architecture, options_.dtype));
    }

    AreEqual equality() {
        return [this](const SourcePtr& a, const SourcePtr& b) {
            if (!haveEqualBytes(*thinnedOut(a), *thinnedOut(b), job_)) return false;
            if (planning_ == Planning::ForPreview) return true;
            job_.beginPhase("Comparing tied weights", a->bytes());
            return haveEqualBytes(*a, *b, job_);
        };
    }

    void apply(const Transform& transform) {
        draft_.apply(transform);
        job_.throwIfCancelled();
    }

    ExportInputs& inputs_;
    TargetModel& model_;
    const ExportOptions& options_;
    Planning planning_;
    Job& job_;
    Draft draft_;
};

}  // namespace

Draft draftExport(ExportInputs& inputs, const ExportOptions& options, Planning planning, Job& job) {
    return Drafter(inputs, options, planning, job).run();
}

}  // namespace lens
