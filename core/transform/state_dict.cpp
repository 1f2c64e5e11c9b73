#include "core/transform/state_dict.h"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

/// Remembers which globs have matched. Plain names are looked up, as a selection may list thousands.
class Globs {
public:
    explicit Globs(const std::vector<std::string>& globs) {
        for (const std::string& glob : globs) {
            used_.emplace(glob, false);
            if (glob.find_first_of("*?[\\") != std::string::npos) wild_.push_back(glob);
        }
    }

    bool match(const std::string& name) {
        const auto exact = used_.find(name);
        bool found = exact != used_.end();
        if (found) exact->second = true;
        for (const std::string& glob : wild_) {
            if (fnmatch(glob.c_str(), name.c_str(), 0) == 0) found = used_[glob] = true;
        }
        return found;
    }

    void requireAllUsed(std::string_view option, const std::string& example) const {
        for (const auto& [glob, used] : used_) {
            if (!used)
                throw Error("{} '{}' matches no tensor. A pattern must match a whole name, such as {}; use * "
                            "for any text.",
                            option, glob, example);
        }
    }

private:
    std::unordered_map<std::string, bool> used_;
    std::vector<std::string> wild_;
};

}  // namespace

std::string globForName(const std::string& name) {
    std::string glob;
    for (const char c : name) {
        if (std::string_view("*?[\\").find(c) != std::string_view::npos) glob += '\\';
        glob += c;
    }
    return glob;
}

StateDict stateDictOf(const Checkpoint& checkpoint, State state) {
    StateDict items;
    if (state == State::Module && !checkpoint.stage) state = State::Weights;  // a plain file is the module
    std::vector<std::string> lacking;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.states[state]) {
            items.push_back({tensor.name, tensor.states[state], &tensor});
        } else if (state == State::Module) {
            lacking.push_back(tensor.name);
        }
    }
    if (state == State::Module && !lacking.empty()) {
        throw Error("{} has no 16-bit copy of {}; ZeRO-3 saves none. Export the weights with --dtype {} for "
                    "the same values.",
                    checkpoint.location.path.string(), listNames(lacking, 3),
                    nameOf(checkpoint.precision.value_or(DType::BF16)));
    }
    if (state != State::Weights && items.empty()) {
        throw Error("{} holds no {}: it was saved before the first step, without optimizer state, or by "
                    "another optimizer than Adam.",
                    checkpoint.location.path.string(), nameOf(state));
    }
    return items;
}

std::string stripWrapperPrefixes(StateDict& items) {
    std::string stripped;
    for (bool again = !items.empty(); again;) {
        again = false;
        for (const std::string_view prefix : {"_orig_mod.", "module.", "_forward_module."}) {
            if (!std::ranges::all_of(items, [&](const Item& item) { return item.name.starts_with(prefix); }))
                continue;
            for (Item& item : items) item.name.erase(0, prefix.size());
            stripped += prefix;
            again = true;
        }
    }
    return stripped;
}

void applyNameRules(StateDict& items, const NameRules& rules) {
    const std::string example = items.empty() ? "" : items[0].name;
    Globs include(rules.include);
    Globs exclude(rules.exclude);
    std::vector<bool> prefixUsed(rules.stripPrefixes.size());
    std::unordered_map<std::string, std::string> oldNames;
    StateDict kept;
    for (const Item& item : items) {
        std::string name = item.name;
        for (size_t i = 0; i < prefixUsed.size(); ++i) {
            if (!name.starts_with(rules.stripPrefixes[i])) continue;
            name.erase(0, rules.stripPrefixes[i].size());
            prefixUsed[i] = true;
        }
        const auto matches =
            [&](Globs& globs) {  // tries all three, so that each glob learns that it is in use
                return std::max({globs.match(item.origin->name), globs.match(item.name), globs.match(name)});
            };
        const bool included = rules.include.empty() || matches(include);
        const bool excluded = !rules.exclude.empty() && matches(exclude);
        if (!included || excluded || (rules.excludeFrozen && item.origin->kind == TensorKind::Frozen))
            continue;

        if (name.empty()) throw Error("Stripping the prefix leaves {} with no name. Strip less.", item.name);
        if (const auto [other, isNew] = oldNames.emplace(name, item.name); !isNew) {
            throw Error("{} and {} collide: both would be named {}. Exclude one, or strip less.",
                        other->second, item.name, name);
        }
        kept.push_back({std::move(name), item.source, item.origin});
    }

    include.requireAllUsed("--include", example);
    exclude.requireAllUsed("--exclude", example);
    for (size_t i = 0; i < prefixUsed.size(); ++i) {
        if (!prefixUsed[i])
            throw Error("--strip-prefix '{}' starts no name. The names are like {}.", rules.stripPrefixes[i],
                        example);
    }
    if (kept.empty()) throw Error("No tensor is left to export. Exclude less.");
    items = std::move(kept);
}

}  // namespace lens
