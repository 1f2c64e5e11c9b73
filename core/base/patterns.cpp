#include "core/base/patterns.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens {

struct Patterns::Compiled {
    RE2::Set set;
};

Patterns::Patterns(const std::vector<std::string>& patterns) {
    if (patterns.empty()) return;
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(64 * limits::kMiB);
    RE2::Set set(options, RE2::ANCHOR_START);
    for (const std::string& pattern : patterns) {
        std::string fault;
        if (set.Add(pattern, &fault) < 0)
            throw Malformed("the pattern '{}' is not supported ({})", pattern, fault);
    }
    if (!set.Compile()) throw Malformed("its {} patterns are past the size limit", patterns.size());
    compiled_ = std::make_shared<Compiled>(Compiled{std::move(set)});
}

std::optional<size_t> Patterns::find(const std::string& name) const {
    if (!compiled_) return std::nullopt;
    std::vector<int> found;
    RE2::Set::ErrorInfo failure{};
    if (compiled_->set.Match(name, &found, &failure)) return std::ranges::min(found);
    if (failure.kind != RE2::Set::kNoError)
        throw Malformed("its patterns are too large to match against {}", name);
    return std::nullopt;
}

}  // namespace lens
