#include "core/export/universal/caveats.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/checked.h"
#include "core/base/text.h"
#include "core/export/universal/repairs.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

void warnOfOptimizer(const Checkpoint& checkpoint, const UniversalState& state, Findings& caveats) {
    const auto warn = [&caveats](std::string message) {
        caveats.emplace_back(Code::NotRestored, std::move(message));
    };
    if (checkpoint.facts.knowsTraining() && checkpoint.facts.precision == DType::F16 && !state.hasScaler())
        warn("The loss scale starts again from the config.");
    if (std::ranges::any_of(state.settings, &Json::empty)) {
        warn("The groups' settings were not saved, so each starts as your script gives it. Under a "
             "scheduler, set each group's lr to that of this step after loading.");
    }
    if (const std::set<std::string>& keys = state.adam.unreadSettings; !keys.empty())
        warn(fmt::format("The groups' settings {} are no plain values, and stay as your script gives them.",
                         listNames({keys.begin(), keys.end()})));
    if (state.adam.unnamedStates) {
        warn("Without ZeRO, the optimizer saves its moments with no names. They were matched to the "
             "parameters by shape and order, which is right if each group lists its parameters in the "
             "model's order.");
    }
}

void warnOfOtherState(const Checkpoint& checkpoint, const UniversalState& state, Findings& caveats) {
    const auto warn = [&caveats](std::string message) {
        caveats.emplace_back(Code::NotRestored, std::move(message));
    };
    const RunFacts& facts = checkpoint.facts;
    if (!facts.zeroStage) {
        warn("The run was not DeepSpeed's, so only its weights, Adam's state and a Trainer's files are "
             "carried over. Bring your own scheduler and data loader to the step; with the Trainer, leave "
             "the scheduler out of DeepSpeed's config.");
    }
    if (facts.zeroStage == 3 && facts.grid.data > 1 && !state.modelFile.clientKeys.empty()) {
        warn(fmt::format(
            "At stage 3 each rank saves its own client state. Every rank will now get the first one's {}.",
            listNames(state.modelFile.clientKeys)));
    }
    if (holds(checkpoint.findings, Code::ExtraState))
        warn("The modules' extra state is not carried over. Keep the checkpoint if you need it.");
    for (const SavedModel& model : checkpoint.savedModels) {
        if (facts.knowsTraining() && !holds(model.findings, Code::OneSlice)) continue;
        warn(fmt::format("The checkpoint also holds {}, which is not carried over whole. Keep the checkpoint "
                         "if you need it.",
                         model.name));
    }
}

void warnOfConfig(const RunFacts& facts, Findings& caveats) {
    const Json config = facts.configJson.empty() ? Json() : parseConfig(facts.configJson);
    const Json& zero = member(config, "zero_optimization");
    if (member(zero, "round_robin_gradients") == true) {
        caveats.emplace_back(
            Code::HowToResume,
            "Turn round_robin_gradients off in the resumed run: with it, DeepSpeed scrambles a "
            "universal checkpoint as it loads it, and reports no error.");
    }
    if (memberAt(zero, "offload_optimizer.device") == "nvme") {
        caveats.emplace_back(Code::HowToResume, "Resume without offloading the optimizer to NVMe: with that, "
                                                "DeepSpeed loads no universal checkpoint.");
    }
    if (facts.zeroStage == 0)
        caveats.emplace_back(Code::HowToResume,
                             "Resume at ZeRO stage 1, 2 or 3: stage 0 loads no universal checkpoint.");
}

/// Stages 1 and 2 pad a group to a multiple of twice the ranks. Nothing if it takes unusually many.
std::optional<int64_t> fewestRanksWithEmptyShare(int64_t elements) {
    constexpr int64_t kMostRanks = 1024;
    for (int64_t ranks = 2; ranks <= kMostRanks; ++ranks) {
        if (elements <= (ranks - 1) * 2 * ceilDivide(elements, 2 * ranks)) return ranks;
    }
    return std::nullopt;
}

void warnOfSmallGroup(const Checkpoint& checkpoint, Findings& caveats) {
    std::map<int, int64_t> sizes;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (hasUniversalFolder(tensor)) sizes[tensor.group] += tensor.weights().count();
    }
    std::set<int64_t> failing;
    for (const auto& [group, elements] : sizes) {
        if (const std::optional<int64_t> ranks = fewestRanksWithEmptyShare(elements)) failing.insert(*ranks);
    }
    if (failing.empty()) return;
    const std::string message = fmt::format(
        "At stages 1 and 2, DeepSpeed fails with an IndexError if a rank gets nothing of a group. Here that "
        "can happen from {} ranks on; resume at stage 3 then.",
        *failing.begin());
    caveats.push_back(Finding(Code::HowToResume, message).asNote());
}

}  // namespace

Findings caveatsOfUniversal(const Checkpoint& checkpoint, const UniversalState& state, const StateDict& items,
                            const fs::path& tagFolder) {
    Findings caveats;
    warnOfConfig(checkpoint.facts, caveats);
    append(caveats, repairsForUniversal(checkpoint, state, items, tagFolder));
    warnOfOptimizer(checkpoint, state, caveats);
    warnOfOtherState(checkpoint, state, caveats);
    warnOfSmallGroup(checkpoint, caveats);
    const std::string advice =
        "Keep the optimizer's class, its groups' parameters and the global batch size. "
        "Take load_universal out again before you resume from a later save.";
    caveats.push_back(Finding(Code::HowToResume, advice).asNote());
    return caveats;
}

}  // namespace lens
