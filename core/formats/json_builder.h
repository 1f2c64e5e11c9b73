#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/json.h"

namespace lens {

/// Collects the members of an object of any size. `Json` itself compares each new key with all before it, and
/// copies its values whenever it grows.
class JsonMembers {
public:
    /// As in Python, a repeated key keeps its first place and takes its last value.
    void set(std::string key, Json value);
    Json takeObject();

private:
    std::map<std::string, size_t> places_;
    std::vector<std::pair<std::string, Json>> members_;
};

using MemberUse = std::function<void(const std::string& key, const Json& value)>;

/// Parses strict JSON without that cost. With `use`, the members of the outermost object go there instead of
/// into the result. Throws Malformed.
Json buildJson(std::string_view text, const MemberUse& use = nullptr);

/// What the parser's exception says, as a clause.
[[noreturn]] void throwBadJson(const std::exception& error);

}  // namespace lens
