#include "core/export/universal/repairs.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/export/universal/settings_file.h"
#include "core/formats/tensor_walk.h"
#include "core/formats/universal_layout.h"

namespace lens {
namespace {

/// By name, as load_state_dict fails under zero.Init, and passes over the names inside some wrappers.
std::string linesToLoad(const fs::path& untrained, bool hasExtraState) {
    constexpr std::string_view kLines = R"(  saved = torch.load({}){}
  own = dict([*model.state_dict(keep_vars=True).items(), *model.named_parameters(), *model.named_buffers()])
  for name, value in saved.items():
      with deepspeed.zero.GatheredParameters(own[name], modifier_rank=0): own[name].data.copy_(value))";
    constexpr std::string_view kExtraState = R"(
  model.load_state_dict({name: saved.pop(name) for name in list(saved) if name.endswith("_extra_state")}, strict=False))";
    return fmt::format(kLines, pythonLiteral(untrained), hasExtraState ? kExtraState : "");
}

void warnOfUntrained(const Checkpoint& checkpoint, const StateDict& items, const fs::path& tagFolder,
                     Findings& repairs) {
    std::set<std::string_view> aliases;  // which follow their owners, even where they were saved apart
    for (const Tie& tie : checkpoint.ties) aliases.insert(tie.alias);
    std::vector<std::string> names;
    for (const Item& item : items) {
        const bool isTheModels = checkpoint.tensors.find(item.name) == item.origin;
        if (isTheModels && item.origin->group < 0 && !aliases.contains(item.name)) names.push_back(item.name);
    }
    if (names.empty()) return;
    const std::string message = fmt::format(
        "DeepSpeed restores no frozen parameter and no buffer, so {} will stay as your script builds them. "
        "That is right for a pretrained base. For running statistics, counters and random weights, run this "
        "before deepspeed.initialize:",
        plural(std::ssize(names), "tensor"));
    const std::string lines =
        linesToLoad(tagFolder / kUntrainedFile, std::ranges::any_of(names, isExtraStateName));
    Finding warning = Finding(Code::NotRestored, message, {}, std::move(names)).withLines(lines);
    if (checkpoint.facts.zeroStage.value_or(0) == 0) {
        warning.details.emplace_back(
            "A parameter that never had a gradient counts as frozen. Freeze it when you "
            "resume, unless it is tied to a trained one.");
    }
    repairs.push_back(std::move(warning));
}

/// It is a note unless `matters`.
Finding repairAfterLoading(Code code, std::string_view fault, const std::string& line, bool matters) {
    const std::string message =
        fmt::format("{}. To put that right, run this after loading (with the Trainer in "
                    "on_train_begin, where the engine is trainer.model_wrapped):",
                    fault);
    const Finding repair = Finding(code, message).withLines("  " + line);
    return matters ? repair : repair.asNote();
}

void warnOfUnequalSettings(const UniversalState& state, const fs::path& tagFolder, Findings& repairs) {
    std::set<std::string> unequal = unequalSettingsOf(state);
    unequal.erase("name");
    if (unequal.empty()) return;
    const std::string fault = "At stage 3, DeepSpeed does not restore each group's own " +
                              listNames({unequal.begin(), unequal.end()});
    const std::string line = fmt::format(
        R"(for group, saved in zip(engine.optimizer.param_groups, torch.load({}, weights_only=False)["param_groups"]): )"
        R"(group.update(saved, params=group["params"]))",
        pythonLiteral(tagFolder / kUniversalSettingsFile));
    // Other settings seldom change during a run, so the script's are likely to be right.
    repairs.push_back(repairAfterLoading(Code::NotRestored, fault, line, unequal.contains("lr")));
}

void warnOfStepCount(const UniversalState& state, Findings& repairs) {
    if (!state.adam.countsInTensor) return;
    const bool countsOnGpu = std::ranges::any_of(state.settings, [](const Json& group) {
        return member(group, "fused") == true || member(group, "capturable") == true;
    });
    std::string fault =
        "At stage 3, DeepSpeed gives all groups and sub-groups one count of steps, which torch's "
        "Adam then raises once for each";
    if (countsOnGpu)
        fault += ". At any stage it leaves the count on the CPU, and this Adam needs it on the GPU";
    const std::string line =
        fmt::format(R"(for flat, state in engine.optimizer.state.items(): state["step"] = state["step"].{})",
                    countsOnGpu ? "to(flat.device, copy=True)" : "clone()");
    repairs.push_back(
        repairAfterLoading(Code::HowToResume, fault, line, countsOnGpu || state.settings.size() > 1));
}

}  // namespace

Findings repairsForUniversal(const Checkpoint& checkpoint, const UniversalState& state,
                             const StateDict& items, const fs::path& tagFolder) {
    Findings repairs;
    warnOfUntrained(checkpoint, items, tagFolder, repairs);
    warnOfUnequalSettings(state, tagFolder, repairs);
    warnOfStepCount(state, repairs);
    return repairs;
}

}  // namespace lens
