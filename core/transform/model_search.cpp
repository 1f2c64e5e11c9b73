// A trainer often holds the model in a module of its own, beside others:
//
//     policy.model.layers.0...      policy.lm_head.weight      value_model.model.layers.0...
//
// Each prefix of the names is tried as the place of each class of the config's type, and claims the names
// that the class has a place for. `policy.model` is a model too, but a bare one, which claims less than
// `policy`. So claims are granted best first, and one that overlaps a better one is dropped.

#include "core/transform/model_search.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

struct Claim {
    std::string module;
    std::vector<const std::string*> names;
    std::set<const std::string*> outerModules;
    bool hasCore = false;  // the embedding or a layer, which no name has by chance
    bool hasMost = false;  // of the required modules
    bool isOfBareModel = false;

    bool isBetterThan(const Claim& other) const {
        const auto merit = [](const Claim& claim) {
            return std::tuple(claim.hasCore, claim.hasMost, claim.names.size(), -std::ssize(claim.module));
        };
        return merit(*this) > merit(other);
    }
};

std::string moduleBefore(const std::string& name, size_t start) {
    return name.substr(0, std::max<size_t>(start, 1) - 1);
}

bool isOfCore(const Architecture& architecture, const std::string& liveName) {
    const auto holdsIt = [&](const auto& stack) { return isUnder(liveName, stack.first); };
    return liveName == architecture.embedding || std::ranges::any_of(architecture.stacks, holdsIt);
}

bool hasMostOf(const Architecture& architecture, const std::set<const std::string*>& found) {
    int balance = 0;
    for (const std::string& module : architecture.required) {
        if (!architecture.isTiedModule(module)) balance += found.contains(&module) ? 1 : -1;
    }
    return balance > 0;
}

void addClaims(const Architecture& architecture, const Outline& outline, std::vector<Claim>& claims) {
    constexpr int kDeepestWrapper = 6;
    std::map<std::string, Claim> byModule;
    for (const std::string& name : outline.names()) {
        size_t start = 0;
        for (int depth = 0; depth <= kDeepestWrapper && start < name.size(); ++depth) {
            const std::string live = architecture.spelling.live(std::string_view(name).substr(start)).name;
            if (const std::string* outer = architecture.outerModuleOf(live)) {
                Claim& claim = byModule[moduleBefore(name, start)];
                claim.names.push_back(&name);
                claim.outerModules.insert(outer);
                claim.hasCore = claim.hasCore || isOfCore(architecture, live);
            }
            start = std::min(name.find('.', start), name.size()) + 1;
        }
    }
    for (auto& [module, claim] : byModule) {
        claim.module = module;
        claim.isOfBareModel = architecture.prefix.empty() && architecture.name.ends_with("Model");
        claim.hasMost = hasMostOf(architecture, claim.outerModules);
        claims.push_back(std::move(claim));
    }
}

std::vector<std::string> granted(std::vector<Claim> claims) {
    std::ranges::stable_sort(claims, &Claim::isBetterThan);
    std::set<const std::string*> taken;
    std::set<std::string> modules;
    for (const Claim& claim : claims) {
        const bool isAsSound = claim.hasCore == claims[0].hasCore && claim.hasMost == claims[0].hasMost;
        const auto isTaken = [&](const std::string* name) { return taken.contains(name); };
        if (!isAsSound || std::ranges::any_of(claim.names, isTaken)) continue;
        taken.insert(claim.names.begin(), claim.names.end());
        modules.insert(claim.module);
    }
    return {modules.begin(), modules.end()};
}

/// The parts of a pipeline share their outer modules' names, so only the base's full names tell them apart.
void keepLikestToBase(std::vector<std::string>& modules, const StateDict& items, const TargetModel& model) {
    std::set<std::string> basesNames;
    for (const Item& item : model.basePublished()) basesNames.insert(item.name);
    std::map<std::string, int64_t> shared;
    int64_t most = 0;
    for (const std::string& module : modules) {
        const std::string prefix = module.empty() ? "" : module + '.';
        shared[module] = std::ranges::count_if(items, [&](const Item& item) {
            const std::string name = withoutPeftPrefix(item.name);
            return name.starts_with(prefix) && basesNames.contains(name.substr(prefix.size()));
        });
        most = std::max(most, shared[module]);
    }
    std::erase_if(modules, [&](const std::string& module) { return shared[module] < most; });
}

/// Npos if it has none.
size_t placeOfPeftPrefix(const std::string& name) {
    return ('.' + name).find('.' + std::string(kPeftPrefix));
}

}  // namespace

std::vector<std::string> modelsAmong(const StateDict& items, const TargetModel& model) {
    std::vector<ArchitecturePtr> classes = architecturesOfType(model.config);
    if (!architectureNamedIn(model.config) || model.config.contains("auto_map")) {
        if (ArchitecturePtr bases = TargetModel{.base = model.base}.architectureOrBases())
            classes.push_back(std::move(bases));
    }
    if (classes.empty() && hasInnerModels(model.config)) return {""};
    if (classes.empty()) return {};

    Outline outline;
    for (const Item& item : items) outline.add(withoutPeftPrefix(item.name));
    std::vector<Claim> claims;
    for (const ArchitecturePtr& architecture : classes) addClaims(*architecture, outline, claims);
    // A class such as "...ForMultipleChoice" that the table lacks is no wrapper of the bare model inside it.
    if (!architectureNamedIn(model.config) && classNamedIn(model.config).find("For") != std::string::npos) {
        for (Claim& claim : claims) {
            if (claim.isOfBareModel) claim.module = parentOf(claim.module);
        }
    }
    std::vector<std::string> modules = granted(std::move(claims));
    if (model.isDiffusers() && model.base) keepLikestToBase(modules, items, model);
    return modules;
}

std::vector<std::string> modelsOfAnyKindAmong(const StateDict& items) {
    std::set<std::string> modules;
    for (const Item& item : items) {
        const std::string name = withoutPeftPrefix(item.name);
        if (const auto start = wrapperOfEmbedding(name)) modules.insert(moduleBefore(name, *start));
    }
    // An encoder and a decoder are parts of the model around them.
    std::vector<std::string> outermost;
    for (const std::string& module : modules) {
        const bool isInLast =
            !outermost.empty() && !outermost.back().empty() && isUnder(module, outermost.back());
        if (!isInLast) outermost.push_back(module);
    }
    return outermost;
}

std::vector<std::string> peftModelsAmong(const StateDict& items) {
    std::set<std::string> modules;
    for (const Item& item : items) {
        const size_t start = placeOfPeftPrefix(item.name);
        if (start != std::string::npos) modules.insert(moduleBefore(item.name, start));
    }
    return {modules.begin(), modules.end()};
}

std::vector<std::string> adaptedModelsAmong(const StateDict& items, const TargetModel& model) {
    const ArchitecturePtr architecture = architectureNamedIn(model.config);
    if (!architecture) return {};
    std::map<std::string, bool> fits;
    for (const Item& item : items) {
        if (item.name.find(".lora_A.") == std::string::npos) continue;
        const size_t place = placeOfPeftPrefix(item.name);
        const size_t start = place == std::string::npos ? 0 : place;
        bool& all = fits.emplace(moduleBefore(item.name, start), true).first->second;
        all = all && architecture->hasPlaceFor(parseLoraName(item.name.substr(start)).merged);
    }
    std::vector<std::string> modules;
    for (const auto& [module, all] : fits) {
        if (all) modules.push_back(module);
    }
    return modules;
}

std::string withoutPeftPrefix(const std::string& name) {
    const size_t start = placeOfPeftPrefix(name);
    return start == std::string::npos ? name
                                      : name.substr(0, start) + name.substr(start + kPeftPrefix.size());
}

}  // namespace lens
