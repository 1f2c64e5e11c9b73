#include "core/transform/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/quantized_layers.h"

namespace lens {
namespace {

/// Empty if not all names have the same one.
std::string_view wrapperOfAll(const StateDict& items) {
    for (const std::string_view prefix : {"_orig_mod.", "module.", "_forward_module."}) {
        const auto hasIt = [&](const Item& item) { return item.name.starts_with(prefix); };
        if (!items.empty() && std::ranges::all_of(items, hasIt)) return prefix;
    }
    return {};
}

/// Returns whether any name had it. Nothing is changed if two names would become one.
bool removeFromNames(StateDict& items, std::string_view part) {
    const auto hasIt = [&](const Item& item) { return item.name.find(part) != std::string::npos; };
    if (std::ranges::none_of(items, hasIt)) return false;
    std::unordered_set<std::string> names;
    for (const Item& item : items) names.insert(replaceAll(item.name, part, "."));
    if (names.size() < items.size()) return false;
    for (Item& item : items) item.name = replaceAll(item.name, part, ".");
    return true;
}

StateDict withoutWrappers(StateDict items, Findings& findings) {
    std::string stripped;
    for (std::string_view prefix = wrapperOfAll(items); !prefix.empty(); prefix = wrapperOfAll(items)) {
        for (Item& item : items) item.name.erase(0, prefix.size());
        stripped += prefix;
    }
    if (!stripped.empty()) {
        findings.emplace_back(Code::StrippedPrefix,
                              fmt::format("Stripped the wrapper prefix '{}' from every name.", stripped));
    }
    for (const std::string_view part : {"._orig_mod.", "._checkpoint_wrapped_module."}) {
        if (!removeFromNames(items, part)) continue;
        findings.emplace_back(Code::StrippedPrefix,
                              fmt::format("Stripped the wrapper '{}' from the names.", part.substr(1)));
    }
    return items;
}

/// Remembers which globs have matched. Plain names are looked up, as a selection may list thousands.
class Globs {
public:
    explicit Globs(const std::vector<std::string>& globs) {
        for (const std::string& glob : globs) {
            isUsed_.emplace(glob, false);
            if (globForName(glob) != glob) wild_.push_back(glob);
        }
    }

    /// Whether any glob matches any of an item's names. Each glob that does is then in use.
    bool use(std::initializer_list<const std::string*> names) {
        bool found = false;
        for (const std::string* name : names) {
            if (const auto exact = isUsed_.find(*name); exact != isUsed_.end()) {
                exact->second = true;
                found = true;
            }
            for (const std::string& glob : wild_) {
                if (fnmatch(glob.c_str(), name->c_str(), 0) != 0) continue;
                isUsed_[glob] = true;
                found = true;
            }
        }
        return found;
    }

    void requireAllUsed(std::string_view purpose, const std::string& example) const {
        for (const auto& [glob, isUsed] : isUsed_) {
            if (isUsed) continue;
            throw Error(
                Code::BadSelection,
                "The {} pattern '{}' matches no tensor. A pattern must match a whole name, such as {}; "
                "use * for any text.",
                purpose, glob, example);
        }
    }

private:
    std::unordered_map<std::string, bool> isUsed_;
    std::vector<std::string> wild_;
};

/// Strips prefixes in turn, and remembers which of them started a name.
class Prefixes {
public:
    explicit Prefixes(const std::vector<std::string>& prefixes)
        : prefixes_(prefixes), isUsed_(prefixes.size()) {}

    std::string stripFrom(std::string name) {
        for (size_t i = 0; i < prefixes_.size(); ++i) {
            if (!name.starts_with(prefixes_[i])) continue;
            name.erase(0, prefixes_[i].size());
            isUsed_[i] = true;
        }
        return name;
    }

    void requireAllUsed(const std::string& example) const {
        for (size_t i = 0; i < prefixes_.size(); ++i) {
            if (isUsed_[i]) continue;
            throw Error(Code::BadSelection, "The prefix '{}' starts no name. The names are like {}.",
                        prefixes_[i], example);
        }
    }

private:
    const std::vector<std::string>& prefixes_;
    std::vector<bool> isUsed_;
};

StateDict chosenAndRenamed(const StateDict& items, const NameRules& rules) {
    Globs include(rules.include);
    Globs exclude(rules.exclude);
    Prefixes prefixes(rules.stripPrefixes);
    std::unordered_map<std::string_view, std::string_view> oldNames;
    StateDict kept;
    std::vector<const Item*> leftOut;
    kept.reserve(items.size());  // `oldNames` points into it
    for (const Item& item : items) {
        Item renamed = item;
        renamed.name = prefixes.stripFrom(item.name);
        const bool isIncluded = include.use({&item.origin->name, &item.name, &renamed.name});
        const bool isExcluded = exclude.use({&item.origin->name, &item.name, &renamed.name});
        const bool isUnwantedFrozen = rules.excludeFrozen && item.origin->kind == TensorKind::Frozen;
        if (isExcluded || isUnwantedFrozen || (!isIncluded && !rules.include.empty())) {
            leftOut.push_back(&item);
            continue;
        }

        if (renamed.name.empty()) {
            throw Error(Code::BadSelection, "Stripping the prefix leaves {} with no name. Strip less.",
                        item.name);
        }
        kept.push_back(std::move(renamed));
        const auto [other, isNew] = oldNames.emplace(kept.back().name, item.name);
        if (!isNew) {
            throw Error(Code::BadSelection,
                        "{} and {} collide: both would be named {}. Exclude one, or strip less.",
                        other->second, item.name, other->first);
        }
    }

    const std::string example = items.empty() ? "" : items[0].name;
    include.requireAllUsed("include", example);
    exclude.requireAllUsed("exclude", example);
    prefixes.requireAllUsed(example);
    if (kept.empty()) throw Error(Code::BadSelection, "No tensor is left to export. Exclude less.");
    refusePartedCodes(kept, leftOut);
    return kept;
}

/// Of tied names, the one to keep is one that no loader restores, then no head, and then the one that owns
/// the data.
bool isBetterKept(const Item& item, const Item& other) {
    const auto merit = [](const Item& one) {
        return std::tuple(!one.isRestoredByLoader, !isHeadName(one.name),
                          !one.origin->isAlias() && !one.isEqualCopy);
    };
    return merit(item) > merit(other);
}

bool mayGoInFavourOf(const Item& item, const Item& keeper, TiePolicy policy) {
    if (item.origin->quantized) return false;  // layers that share a table of codes each need it
    if (policy == TiePolicy::Auto) return item.isRestoredByLoader;
    // Buffers can share a source without being tied.
    return item.isEqualCopy || item.origin->isAlias() || keeper.origin->isAlias() ||
           item.origin == keeper.origin;
}

StateDict withoutTiedNames(StateDict items, TiePolicy policy, Findings& findings) {
    std::unordered_map<const Source*, const Item*> keepers;
    for (const Item& item : items) {
        const Item*& keeper = keepers[item.source.get()];
        if (keeper == nullptr || isBetterKept(item, *keeper)) keeper = &item;
    }
    std::vector<std::string> dropped;
    for (Item& item : items) {
        const Item& keeper = *keepers[item.source.get()];
        if (&keeper == &item || !mayGoInFavourOf(item, keeper, policy)) continue;
        dropped.push_back(item.name);
        item.source = nullptr;
    }
    std::erase_if(items, [](const Item& item) { return !item.source; });
    if (!dropped.empty())
        findings.emplace_back(Code::DroppedTies, fmt::format("Left out the tied {}.", listNames(dropped)));
    return items;
}

void refuseEndlessRepeats(const StateDict& items) {
    std::unordered_set<const Source*> seen;
    double distinct = 0;  // a sum of sizes may be past 64 bits
    double written = 0;
    for (const Item& item : items) {
        const auto bytes = static_cast<double>(item.source->bytes());
        written += bytes;
        if (seen.insert(item.source.get()).second) distinct += bytes;
    }
    if (written <= distinct * limits::kTieGrowth + limits::kFreeGrowthBytes) return;
    throw Error(
        Code::PastLimit,
        "{} names stand for only {}. This format would hold each again, which is past the limit of {} "
        "times their size plus {}.",
        formatExact(std::ssize(items)), plural(std::ssize(seen), "tensor"), limits::kTieGrowth,
        formatBytes(limits::kFreeGrowthBytes))
        .withRemedy(Remedy::ChooseBinFormat);
}

}  // namespace

Transform stripWrappers() {
    return {"strip wrappers", withoutWrappers};
}

Transform applyNameRules(const NameRules& rules) {
    return {
        fmt::format("include [{}], exclude [{}]{}, strip [{}]", fmt::join(rules.include, " "),
                    fmt::join(rules.exclude, " "), rules.excludeFrozen ? " and frozen" : "",
                    fmt::join(rules.stripPrefixes, " ")),
        [rules](const StateDict& items, Findings& /*findings*/) { return chosenAndRenamed(items, rules); }};
}

Transform dropTiedNames(TiePolicy policy) {
    const auto apply = [policy](StateDict items, Findings& findings) {
        const bool keepsAll =
            policy == TiePolicy::Copy ||
            (policy == TiePolicy::Auto && std::ranges::none_of(items, &Item::isRestoredByLoader));
        if (!keepsAll) items = withoutTiedNames(std::move(items), policy, findings);
        refuseEndlessRepeats(items);
        return items;
    };
    return {fmt::format("ties {}", nameOf(policy)), apply};
}

}  // namespace lens
