#include "core/formats/spelling.h"

#include <algorithm>
#include <optional>

#include "core/base/text.h"

namespace lens {
namespace {

/// What a pattern leaves open of a name that starts with it.
struct Blanks {
    std::vector<std::string_view> numbers;
    int64_t expert = 0;
    std::string_view rest;
};

std::string_view takePart(std::string_view& name) {
    const std::string_view part = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    return part;
}

std::optional<Blanks> blanksOf(std::string_view pattern, std::string_view name) {
    Blanks blanks;
    while (!pattern.empty()) {
        const std::string_view wanted = takePart(pattern);
        const std::string_view part = takePart(name);
        const bool isBlank = wanted == "#" || wanted == "*";
        if (isBlank ? !parseDigits(part) : wanted != part) return std::nullopt;
        if (wanted == "#") blanks.numbers.push_back(part);
        if (wanted == "*") blanks.expert = *parseDigits(part);
    }
    blanks.rest = name;
    return blanks;
}

std::optional<Blanks> blanksOf(const Renaming& rule, std::string_view pattern, std::string_view name) {
    std::optional<Blanks> blanks = blanksOf(pattern, name);
    const bool isOfModule = rule.kind == Renaming::Kind::Rename;
    return blanks && (isOfModule || blanks->rest.empty()) ? blanks : std::nullopt;
}

std::string filledIn(std::string_view pattern, const Blanks& blanks) {
    std::vector<std::string> parts;
    for (size_t next = 0; !pattern.empty();) {
        const std::string_view part = takePart(pattern);
        parts.emplace_back(part == "#" ? blanks.numbers.at(next++) : part);
    }
    if (!blanks.rest.empty()) parts.emplace_back(blanks.rest);
    return separatedBy(parts, ".");
}

/// The longer pattern wins, and of two as long the one that spells out its numbers.
bool isCloser(const Blanks& blanks, const std::optional<Blanks>& best) {
    return !best || std::pair(blanks.rest.size(), blanks.numbers.size()) <
                        std::pair(best->rest.size(), best->numbers.size());
}

Spelling::Published renamedBy(const std::vector<Renaming>& rules, std::string_view name) {
    Spelling::Published result;
    std::optional<Blanks> best;
    for (const Renaming& rule : rules) {
        std::optional<Blanks> blanks = blanksOf(rule, rule.from, name);
        if (!blanks || !isCloser(*blanks, best)) continue;
        best = std::move(blanks);
        result.rule = &rule;
    }
    if (!best) return {{std::string(name)}};
    for (const std::string& pattern : result.rule->to) result.names.push_back(filledIn(pattern, *best));
    if (result.rule->kind == Renaming::Kind::Rename && result.names[0] == name) result.rule = nullptr;
    return result;
}

}  // namespace

bool Spelling::isMisspelled(std::string_view name) const {
    return !misspellings.empty() && renamedBy(misspellings, name).rule != nullptr;
}

Spelling::Published Spelling::published(std::string_view name) const {
    return renamedBy(isMisspelled(name) ? misspellings : rules, name);
}

std::string Spelling::firstPublished(std::string_view name) const {
    return withExpert(published(name).names[0], 0);
}

Spelling::Live Spelling::live(std::string_view spelled) const {
    const std::string name = renamedBy(misspellings, spelled).names[0];
    Live result{name};
    if (firstPublished(name) != name) return result;
    std::optional<Blanks> best;
    for (const Renaming& rule : rules) {
        for (size_t piece = 0; piece < rule.to.size(); ++piece) {
            std::optional<Blanks> blanks = blanksOf(rule, rule.to[piece], name);
            if (!blanks || !isCloser(*blanks, best)) continue;
            std::string candidate = filledIn(rule.from, *blanks);
            if (published(candidate).rule != &rule) continue;
            result = {std::move(candidate), &rule, piece, blanks->expert};
            best = std::move(blanks);
        }
    }
    return result;
}

std::string withExpert(std::string_view name, int64_t expert) {
    return replaceAll(name, ".*.", '.' + std::to_string(expert) + '.');
}

bool isUnder(std::string_view name, std::string_view module) {
    if (module.empty()) return true;
    return name.starts_with(module) && (name.size() == module.size() || name[module.size()] == '.');
}

}  // namespace lens
