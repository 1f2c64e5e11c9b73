// Most rules only rename. Fused experts are cut up, which copies nothing, as each piece is one run of the
// fused tensor's elements. With 2 experts and the names gate and up:
//
//     gate_up_proj [2, 2I, H]  =  [ 0.gate | 0.up | 1.gate | 1.up ],  each [I, H]
//
// Fusing is the reverse: the pieces end to end.

#include "core/transform/publish.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/formats/model_config.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

using Kind = Renaming::Kind;
using NameMap = std::unordered_map<std::string, std::string>;

/// Whether it is a stack of matrices as transformers 5 holds them in memory. Nothing if they are square.
std::optional<bool> isLiveStack(const Shape& shape, const Renaming& rule, const Architecture& architecture,
                                const Json& config) {
    const std::optional<int64_t> width = sizeAt(config, architecture.widthKey);
    if (shape.size() != 3 || shape[1] == shape[2] || (shape[1] != width && shape[2] != width))
        return std::nullopt;
    return shape[1 + rule.hiddenAxis] == width;
}

Item withSource(const Item& item, std::string name, SourcePtr source) {
    Item changed = item;
    changed.name = std::move(name);
    changed.source = std::move(source);
    return changed;
}

class Publisher {
public:
    /// `mayBecome` is asked about a tensor's first published name.
    Publisher(const Architecture& architecture, const Json& config,
              std::function<bool(const std::string&)> mayBecome)
        : architecture_(architecture), config_(config), mayBecome_(std::move(mayBecome)) {}

    StateDict publish(StateDict items) {
        if (architecture_.spelling.rules.empty()) return items;
        // transformers 5 tells the two forms apart by shape, so it would misread a square that was turned.
        mayTranspose_ = std::ranges::none_of(items, [&](const Item& item) { return isUnclearStack(item); });
        result_.reserve(items.size());
        for (Item& item : items) {
            const Spelling::Published published = architecture_.spelling.published(item.name);
            if (published.rule != nullptr && addPublished(item, published)) continue;
            if (published.rule != nullptr && !item.origin->isAlias()) keptLive_.push_back(item.name);
            result_.push_back(std::move(item));
        }
        return std::move(result_);
    }

    const std::vector<std::string>& keptLive() const { return keptLive_; }

private:
    bool isUnclearStack(const Item& item) const {
        if (item.source->shape().size() != 3) return false;
        const Renaming* rule = architecture_.spelling.published(item.name).rule;
        return rule != nullptr && rule->kind == Kind::Transpose &&
               !isLiveStack(item.source->shape(), *rule, architecture_, config_);
    }

    bool addPublished(const Item& item, const Spelling::Published& published) {
        const Renaming& rule = *published.rule;
        const Shape& shape = item.source->shape();
        if (!mayBecome_(withExpert(published.names[0], 0))) return false;
        if (rule.kind != Kind::Rename && (item.origin->quantized || shape.size() != 3)) return false;
        if (rule.kind == Kind::Unstack) return addExperts(item, published.names);
        if (rule.kind == Kind::Transpose && !mayTranspose_) return false;

        const bool turns = rule.kind == Kind::Transpose && *isLiveStack(shape, rule, architecture_, config_);
        result_.push_back(
            withSource(item, published.names[0], turns ? transposed(item.source) : item.source));
        return true;
    }

    bool addExperts(const Item& item, const std::vector<std::string>& names) {
        const Shape& shape = item.source->shape();
        if (item.source->count() == 0 || shape[1] % std::ssize(names) != 0) return false;
        const Shape piece{shape[1] / std::ssize(names), shape[2]};
        if (std::ssize(result_) + shape[0] * std::ssize(names) > limits::kTensors) {
            throw Error(Code::PastLimit,
                        "{} has so many experts that the model is past the limit of {} tensors.", item.name,
                        limits::kTensors);
        }
        int64_t first = 0;
        for (int64_t expert = 0; expert < shape[0]; ++expert) {
            for (const std::string& name : names) {
                result_.push_back(
                    withSource(item, withExpert(name, expert), excerpt(item.source, first, piece)));
                first += elementCount(piece);
            }
        }
        return true;
    }

    const Architecture& architecture_;
    const Json& config_;
    std::function<bool(const std::string&)> mayBecome_;
    bool mayTranspose_ = false;
    StateDict result_;
    std::vector<std::string> keptLive_;
};

void refuseTwoSpellings(const StateDict& items) {
    std::unordered_map<std::string_view, const Item*> byName;
    for (const Item& item : items) {
        const auto [other, isNew] = byName.emplace(item.name, &item);
        if (isNew) continue;
        throw Error(Code::BadSelection, "{} and {} collide: both are published as {}. Exclude one.",
                    other->second->origin->name, item.origin->name, item.name);
    }
}

Finding noteOnUnknownClass(const TargetModel& model) {
    const std::string name = classNamedIn(model.config);
    const std::string what = name.empty() ? fmt::format("The model_type '{}'", typeIn(model.config)) : name;
    return {Code::LiveNames,
            fmt::format("{} is not an architecture that Shardlens knows, so the tensors keep the names that "
                        "they were trained under.",
                        what),
            model.configFile};
}

Finding noteOnLiveNames(const Architecture& architecture, std::vector<std::string> names) {
    const std::string message = fmt::format(
        "Tensors of {} keep the names and shapes that they were trained under, as nothing confirms "
        "others. transformers 5 loads them; other readers may not.",
        architecture.name);
    Finding note(Code::LiveNames, message, {}, std::move(names));
    return architecture.isUnconfirmed ? note.withRemedy(Remedy::ChooseBase) : note;
}

StateDict publishedFor(const TargetModel& model, StateDict items, Findings& findings) {
    if (!model.architecture) {
        if (!model.isDiffusers()) findings.push_back(noteOnUnknownClass(model));
        return items;
    }
    const Architecture& architecture = *model.architecture;
    const auto isBorneOut = [&](const std::string& name) {
        return !architecture.isUnconfirmed || (model.base && model.base->findOrTied(name) != nullptr);
    };
    Publisher publisher(architecture, model.config, isBorneOut);
    items = publisher.publish(std::move(items));
    if (!architecture.spelling.rules.empty()) refuseTwoSpellings(items);

    const bool baseAgrees = architecture.isUnconfirmed && model.base;
    if (architecture.isOpaque || (!publisher.keptLive().empty() && !baseAgrees))
        findings.push_back(noteOnLiveNames(architecture, publisher.keptLive()));
    return items;
}

/// The pieces of one fused tensor, by expert and by their place in it.
using Experts = std::map<std::pair<int64_t, size_t>, Item>;

/// Null if one is missing, or they are not plain matrices of one kind.
SourcePtr fused(const Experts& experts, size_t piecesEach) {
    const Source& first = *experts.begin()->second.source;
    const int64_t count = experts.rbegin()->first.first + 1;
    if (std::ssize(experts) / static_cast<int64_t>(piecesEach) != count || first.shape().size() != 2)
        return nullptr;
    std::vector<SourcePtr> pieces;
    for (const auto& [place, item] : experts) {
        const bool isAlike = item.source->shape() == first.shape() && item.source->dtype() == first.dtype();
        if (!isAlike || item.origin->quantized) return nullptr;
        pieces.push_back(item.source);
    }
    const Shape shape{count, first.shape()[0] * static_cast<int64_t>(piecesEach), first.shape()[1]};
    return excerpt(concat(std::move(pieces), 0), 0, shape);
}

/// `known` gives the live names of some published ones, ahead of the rules.
StateDict allLive(StateDict published, const Spelling& spelling, const NameMap& known) {
    StateDict live;
    std::map<std::string, Experts> experts;
    for (Item& item : published) {
        Spelling::Live found = spelling.live(item.name);
        if (found.rule != nullptr && found.rule->kind == Kind::Unstack) {
            experts[found.name].emplace(std::pair(found.expert, found.piece), std::move(item));
        } else {
            const auto name = known.find(item.name);
            item.name = name != known.end() ? name->second : found.name;
            live.push_back(std::move(item));
        }
    }
    for (auto& [name, pieces] : experts) {
        if (SourcePtr whole = fused(pieces, spelling.published(name).names.size())) {
            live.push_back(withSource(pieces.begin()->second, name, std::move(whole)));
        } else {
            for (auto& [place, item] : pieces) live.push_back(std::move(item));
        }
    }
    return live;
}

}  // namespace

Transform publishNames(const TargetModel& model) {
    return {fmt::format("publish as {}", model.architecture ? model.architecture->name : "trained"),
            [model](StateDict items, Findings& findings) {
                return publishedFor(model, std::move(items), findings);
            }};
}

StateDict allPublished(StateDict items, const Architecture& architecture, const Json& config) {
    return Publisher(architecture, config, [](const std::string&) { return true; }).publish(std::move(items));
}

StateDict spelledLike(StateDict items, const ShapesByName& other, const Architecture& architecture,
                      const Json& config) {
    items = allPublished(std::move(items), architecture, config);

    std::unordered_set<std::string> used;
    NameMap renamed;
    bool hasLiveStacks = false;
    for (const auto& [name, shape] : other) {
        const Spelling::Published published = architecture.spelling.published(name);
        const Renaming* rule = published.rule;
        if (rule == nullptr) continue;
        if (rule->kind == Kind::Rename) renamed.emplace(published.names[0], name);
        if (rule->kind != Kind::Transpose && !architecture.spelling.isMisspelled(name))
            used.insert(rule->from);
        if (rule->kind == Kind::Transpose && isLiveStack(shape, *rule, architecture, config) == true)
            hasLiveStacks = true;
    }
    for (Item& item : items) {
        const Renaming* rule = hasLiveStacks ? architecture.spelling.published(item.name).rule : nullptr;
        if (rule != nullptr && rule->kind == Kind::Transpose &&
            isLiveStack(item.source->shape(), *rule, architecture, config) == false) {
            item.source = transposed(item.source);
        }
    }
    if (used.empty()) return allLive(std::move(items), {}, renamed);

    // Releases of transformers differ in their live names too, so the rules that `other` needs come first.
    Spelling spelling = architecture.spelling;
    std::stable_partition(spelling.rules.begin(), spelling.rules.end(),
                          [&](const Renaming& rule) { return used.contains(rule.from); });
    return allLive(std::move(items), spelling, renamed);
}

}  // namespace lens
