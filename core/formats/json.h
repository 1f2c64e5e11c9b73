#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/io/descriptor.h"

namespace lens {

/// Keeps the order of keys, at the price of slow look-ups: for configs and reports.
using Json = nlohmann::ordered_json;

/// For tables with a key per tensor.
using JsonTable = nlohmann::json;

/// Also accepts the `NaN` and `Infinity` that Python writes; `formatJson` writes them back.
Json readJsonFile(const fs::path& path);

/// Throws an Error that names the fault but not the file.
JsonTable parseJsonTable(std::string_view text);

/// Indented by two, with a final line break.
std::string formatJson(const Json& value);

/// Throws for text that is not UTF-8.
std::string quoteJson(std::string_view text);

/// The member, or null when `object` has none or is no object.
const Json& member(const Json& object, std::string_view key);

}  // namespace lens
