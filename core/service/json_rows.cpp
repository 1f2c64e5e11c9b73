#include "core/service/json_rows.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/json.h"

namespace lens {
namespace {

bool fitsOneRow(const Json& value) {
    constexpr size_t kMostInRow = 8;
    if (!value.is_structured() || value.empty()) return true;
    return value.is_array() && value.size() <= kMostInRow &&
           std::ranges::none_of(value, [](const Json& item) { return item.is_structured(); });
}

std::string inOneRow(const Json& value) {
    if (!value.is_array()) return std::string(trim(formatJson(value)));
    std::vector<std::string> items;
    for (const Json& item : value) items.push_back(inOneRow(item));
    return '[' + separatedBy(items, ", ") + ']';
}

void addRowsOf(const Json& parent, int depth, std::vector<JsonRow>& rows) {
    for (const auto& [key, value] : parent.items()) {
        const bool isLeaf = fitsOneRow(value);
        rows.push_back({depth, key, isLeaf ? inOneRow(value) : ""});
        if (!isLeaf) addRowsOf(value, depth + 1, rows);
    }
}

}  // namespace

std::vector<JsonRow> rowsOfJson(std::string_view text) {
    std::vector<JsonRow> rows;
    if (!text.empty()) addRowsOf(parseConfig(text), 0, rows);
    return rows;
}

}  // namespace lens
