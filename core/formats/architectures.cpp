#include "core/formats/architectures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/text.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

using Words = std::vector<std::string>;

class ClassTable {
public:
    struct Class {
        std::string type;
        const Json* facts = nullptr;
    };

    static const ClassTable& instance() {
        static const ClassTable kTable;
        return kTable;
    }

    Json json = Json::parse(
#include "architectures.inc"
    );
    std::map<std::string, Class> classes;
    std::set<std::string, std::less<>> embeddings;

private:
    ClassTable() {
        for (Json& group : json.at("groups")) {
            const Json members = group.at("classes");
            group.erase("classes");
            if (group.contains("like")) {
                Json whole = *classes.at(group["like"].get<std::string>()).facts;
                whole.merge_patch(group);
                group = std::move(whole);
            }
            for (const auto& entry : members.items())
                classes[entry.key()] = {entry.value().get<std::string>(), &group};
            if (group.contains("embedding")) embeddings.insert(group["embedding"].get<std::string>());
        }
    }
};

std::vector<Renaming> rulesIn(const Json& facts, std::string_view key = "rules") {
    std::vector<Renaming> rules;
    for (const auto& entry : member(facts, key).items()) {
        const Json& rule = entry.value();
        if (rule.is_string()) {
            rules.push_back({entry.key(), {rule.get<std::string>()}});
        } else if (rule.is_array()) {
            rules.push_back({entry.key(), rule.get<Words>(), Renaming::Kind::Unstack});
        } else {
            rules.push_back({entry.key(),
                             {rule.at("transpose").get<std::string>()},
                             Renaming::Kind::Transpose,
                             rule.at("hidden_axis").get<size_t>()});
        }
    }
    return rules;
}

/// Null if the table has none.
const Json* bareModelOfType(const std::string& type) {
    for (const auto& [name, known] : ClassTable::instance().classes) {
        if (known.type == type && !known.facts->contains("prefix")) return known.facts;
    }
    return nullptr;
}

void appendWords(Words& words, const Json& list) {
    for (const Json& word : list) words.push_back(word.get<std::string>());
}

/// The table has a class with its usual parts. A config may choose another, such as a mixture of experts as
/// the language model, and that brings its own rules.
void exchangePart(Architecture& architecture, const std::string& module, const std::string& published,
                  const std::string& type) {
    std::vector<Renaming>& rules = architecture.spelling.rules;
    const auto isOfPart = [&](const Renaming& rule) {
        return isUnder(rule.from, module) || isUnder(rule.from, published);
    };
    std::erase_if(rules, isOfPart);
    if (module != published) rules.push_back({module, {published}});
    if (module != published && isUnder(published, module)) rules.push_back({published, {published}});
    // One that leads to the part as a whole is the wrapper's doing, and holds for any part.
    std::vector<Renaming>& misspellings = architecture.spelling.misspellings;
    std::erase_if(misspellings,
                  [&](const Renaming& rule) { return isOfPart(rule) && rule.to[0] != published; });

    const Json* part = bareModelOfType(type);
    const bool hasKnownLayers = part != nullptr && part->contains("quantized_stack");
    if (isUnder(architecture.quantizedStack, module) && !hasKnownLayers) architecture.quantizedStack.clear();
    if (part == nullptr) return;
    for (Renaming rule : rulesIn(*part)) {
        // What only adds a module, such as a tower's vision_model, is left out by save_pretrained.
        if (module != published && rule.to[0].ends_with('.' + rule.from))
            misspellings.push_back({published + '.' + rule.from, {published + '.' + rule.to[0]}});
        rule.from = module + '.' + rule.from;
        for (std::string& name : rule.to) name.insert(0, published + '.');
        rules.push_back(std::move(rule));
    }
    architecture.isUnconfirmed = architecture.isUnconfirmed || part->contains("is_unconfirmed");
    architecture.isOpaque = architecture.isOpaque || part->contains("is_opaque");
    appendWords(architecture.fp32Modules, member(*part, "fp32"));
    appendWords(architecture.fp32ModulesInFp16, member(*part, "fp32_in_fp16"));
    appendWords(architecture.conv1dModules, member(*part, "conv1d"));
}

bool isInTablesList(const char* list, std::string_view word) {
    const Json& words = ClassTable::instance().json.at(list);
    return std::ranges::any_of(words,
                               [word](const Json& one) { return one.get_ref<const std::string&>() == word; });
}

bool isTiedByDefault(const std::string& type) {
    return isInTablesList("tied_by_default", type);
}

ArchitecturePtr architectureOf(const std::string& name, const ClassTable::Class& known, const Json& config) {
    const Json& facts = *known.facts;
    using Table = std::map<std::string, std::string>;
    const Words sizes = facts.value("sizes", Words(2));
    Architecture architecture{.name = name,
                              .spelling = {rulesIn(facts), rulesIn(facts, "misspellings")},
                              .isUnconfirmed = facts.contains("is_unconfirmed"),
                              .isOpaque = facts.contains("is_opaque"),
                              .required = facts.value("required", Words()),
                              .optional = facts.value("optional", Words()),
                              .stacks = facts.value("stacks", Table()),
                              .ignored = ignoredByEveryLoader(facts.value("ignored", Words())),
                              .prefix = facts.value("prefix", ""),
                              .embedding = facts.value("embedding", ""),
                              .vocabularyKey = sizes[0],
                              .widthKey = sizes[1],
                              .head = facts.value("head", ""),
                              .classifier = facts.value("classifier", ""),
                              .marks = facts.value("marks", Words()),
                              .ties = facts.value("ties", Table()),
                              .tiesByDefault = isTiedByDefault(known.type) ||
                                               isTiedByDefault(typeIn(member(config, "text_config"))),
                              .alwaysTies = facts.contains("always_ties"),
                              .tieScalesOutput = facts.contains("tie_scales_output"),
                              .neverScalesIn5 = facts.contains("never_scales_in_5"),
                              .fp32Modules = facts.value("fp32", Words()),
                              .fp32ModulesInFp16 = facts.value("fp32_in_fp16", Words()),
                              .conv1dModules = facts.value("conv1d", Words()),
                              .quantizedStack = facts.value("quantized_stack", "")};
    for (const auto& part : member(facts, "parts").items()) {
        const std::string type = typeIn(member(config, part.key()));
        const auto [usualType, module, published] = part.value().get<std::array<std::string, 3>>();
        if (!type.empty() && type != usualType) exchangePart(architecture, module, published, type);
    }
    return std::make_shared<Architecture>(std::move(architecture));
}

}  // namespace

const std::string* Architecture::outerModuleOf(std::string_view liveName) const {
    for (const Words* modules : {&required, &optional}) {
        for (const std::string& module : *modules) {
            if (isUnder(liveName, module)) return &module;
        }
    }
    return nullptr;
}

std::optional<Architecture::Layer> Architecture::layerOf(std::string_view liveName) const {
    for (const auto& [stack, key] : stacks) {
        if (!isUnder(liveName, stack) || liveName == stack) continue;
        const std::string_view rest = liveName.substr(stack.size() + 1);
        if (const auto number = parseDigits(rest.substr(0, rest.find('.'))))
            return Layer{stack, key, *number};
    }
    return std::nullopt;
}

bool isForOtherReaders(const Architecture::Layer& layer, const Json& config) {
    const std::optional<int64_t> count = sizeAt(config, layer.countKey);
    const std::optional<int64_t> further = sizeAt(config, "num_nextn_predict_layers");
    return count && further && layer.number >= *count && layer.number - *count < *further;
}

bool Architecture::keepsInFp32(std::string_view liveName, DType dtype) const {
    const auto isInName = [dotted = '.' + std::string(liveName) + '.'](const std::string& module) {
        return dotted.find('.' + module + '.') != std::string::npos;
    };
    return std::ranges::any_of(fp32Modules, isInName) ||
           (dtype == DType::F16 && std::ranges::any_of(fp32ModulesInFp16, isInName));
}

bool Architecture::isConv1D(std::string_view module) const {
    return std::ranges::count(conv1dModules, module.substr(module.rfind('.') + 1)) > 0;
}

Architecture::MatrixRole Architecture::roleOfMatrix(std::string_view tensor) const {
    if (quantizedStack.empty() || !isUnder(spelling.live(tensor).name, quantizedStack))
        return MatrixRole::Kept;
    const std::string published = spelling.firstPublished(tensor);
    const std::string_view module = moduleOf(published);
    if (isInTablesList("projections", module)) return MatrixRole::Projection;
    // Some norms have a row for each head.
    return isInTablesList("routers", module) || module.ends_with("norm") ? MatrixRole::Kept
                                                                         : MatrixRole::Unknown;
}

Patterns ignoredByEveryLoader(Words andThese) {
    andThese.insert(andThese.end(), {R"(rotary_emb\.inv_freq)", "position_ids$", "masked_bias$"});
    for (std::string& pattern : andThese) pattern = fmt::format(".*({})", pattern);
    return Patterns(andThese);
}

std::string classNamedIn(const Json& config) {
    const Json& names = member(config, "architectures");
    return names.is_array() && !names.empty() && names[0].is_string() ? names[0].get<std::string>() : "";
}

ArchitecturePtr architectureNamedIn(const Json& config) {
    const std::string name = classNamedIn(config);
    if (name.empty()) return nullptr;
    const auto& classes = ClassTable::instance().classes;
    const auto known = classes.find(name);
    return known != classes.end() ? architectureOf(name, known->second, config) : nullptr;
}

std::vector<ArchitecturePtr> architecturesOfType(const Json& config) {
    std::vector<ArchitecturePtr> found;
    if (ArchitecturePtr named = architectureNamedIn(config)) found.push_back(std::move(named));
    const std::string type = typeIn(config);
    if (type.empty()) return found;
    for (const auto& [name, known] : ClassTable::instance().classes) {
        if (known.type == type && name != classNamedIn(config))
            found.push_back(architectureOf(name, known, config));
    }
    return found;
}

std::optional<size_t> wrapperOfEmbedding(std::string_view name) {
    if (!isEmbeddingName(name) && name.find("embed") == std::string_view::npos) return std::nullopt;
    for (size_t start = 0; start < name.size(); start = std::min(name.find('.', start), name.size()) + 1) {
        if (ClassTable::instance().embeddings.contains(name.substr(start))) return start;
    }
    return std::nullopt;
}

const Json& olderKeysOf(std::string_view modelType) {
    return member(ClassTable::instance().json.at("older_keys"), modelType);
}

}  // namespace lens
