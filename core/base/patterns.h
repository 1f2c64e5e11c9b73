#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lens {

/// Regular expressions, anchored at the start as with Python's `re.match`. They come from untrusted files, so
/// matching takes linear time, and look-around and back-references are refused.
class Patterns {
public:
    Patterns() = default;
    explicit Patterns(const std::vector<std::string>& patterns);

    /// The index of the first pattern that matches.
    std::optional<size_t> find(const std::string& name) const;
    bool matches(const std::string& name) const { return find(name).has_value(); }

private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

}  // namespace lens
