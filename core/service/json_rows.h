#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lens {

/// A line of a JSON text that is shown as a tree.
struct JsonRow {
    int depth = 0;
    std::string key;
    std::string value;  // empty if the rows below it are its members
};

/// The members of one of the JSON texts in `RunFacts`, each before its own members.
std::vector<JsonRow> rowsOfJson(std::string_view text);

}  // namespace lens
