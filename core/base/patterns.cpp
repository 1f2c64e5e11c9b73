// Files may hold a pattern for each parameter, and one automaton for thousands of them takes minutes. But
// such patterns only spell out a name, so they are looked up in a table, and the automaton gets the few
// others.

#include "core/base/patterns.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens {

/// Names in which a bare dot stands for any character. Those with such dots in the same places share a table.
class SpelledNames {
public:
    /// False if that would make look-ups slow.
    bool add(std::string_view spelling, int number) {
        std::string name;
        Dots dots;
        for (size_t at = 0; at < spelling.size(); ++at) {
            if (spelling[at] == '.') dots.push_back(name.size());
            if (spelling[at] == '\\') ++at;
            name += spelling[at];
        }
        constexpr size_t kMostTables = 64;
        auto& tables = byLength_[name.size()];
        if (tables.size() == kMostTables && !tables.contains(dots)) return false;
        tables[dots].emplace(std::move(name), number);
        return true;
    }

    void collectMatches(std::string_view name, std::vector<int>& numbers) const {
        const auto tables = byLength_.find(name.size());
        if (tables == byLength_.end()) return;
        for (const auto& [dots, table] : tables->second) {
            std::string dotted(name);
            for (const size_t at : dots) dotted[at] = '.';
            if (const auto found = table.find(dotted); found != table.end()) numbers.push_back(found->second);
        }
    }

private:
    using Dots = std::vector<size_t>;

    std::map<size_t, std::map<Dots, std::unordered_map<std::string, int>>> byLength_;
};

namespace {

RE2::Options roomyOptions() {
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(64 * limits::kMiB);
    return options;
}

}  // namespace

struct Patterns::Compiled {
    SpelledNames wholeNames;  // ^name$
    SpelledNames endings;     // (.*\.)?(name)$
    RE2::Set others{roomyOptions(), RE2::ANCHOR_START};
    std::vector<int> numbersOfOthers;

    void add(const std::string& pattern, int number) {
        static const std::string kName = R"(((?:[\w.]|\\[[:punct:]])*))";
        static const RE2 kWhole(R"(\^?)" + kName + R"(\$)");
        static const RE2 kEnding(R"(\(\.\*\\\.\)\?\((\^?))" + kName + R"(\)\$)");
        std::string anchor;
        std::string name;
        if (RE2::FullMatch(pattern, kWhole, &name) && wholeNames.add(name, number)) return;
        if (RE2::FullMatch(pattern, kEnding, &anchor, &name) &&
            (anchor.empty() ? endings : wholeNames).add(name, number))
            return;

        std::string fault;
        if (others.Add(pattern, &fault) < 0)
            throw Malformed("the pattern '{}' is not supported ({})", pattern, fault);
        numbersOfOthers.push_back(number);
    }
};

Patterns::Patterns(const std::vector<std::string>& patterns) {
    if (patterns.empty()) return;
    auto compiled = std::make_shared<Compiled>();
    for (int number = 0; number < std::ssize(patterns); ++number) compiled->add(patterns[number], number);
    if (!compiled->others.Compile())
        throw Malformed("its {} patterns are past the size limit", patterns.size());
    compiled_ = std::move(compiled);
}

std::optional<size_t> Patterns::find(const std::string& name) const {
    if (!compiled_) return std::nullopt;
    std::vector<int> found;
    RE2::Set::ErrorInfo failure{};
    if (!compiled_->others.Match(name, &found, &failure) && failure.kind != RE2::Set::kNoError)
        throw Malformed("its patterns are too large to match against {}", name);
    for (int& number : found) number = compiled_->numbersOfOthers[number];

    compiled_->wholeNames.collectMatches(name, found);
    for (size_t start = 0; start <= name.size(); ++start) {
        if (start == 0 || name[start - 1] == '.')
            compiled_->endings.collectMatches(std::string_view(name).substr(start), found);
    }
    if (found.empty()) return std::nullopt;
    return std::ranges::min(found);
}

}  // namespace lens
