#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "core/io/descriptor.h"

namespace lens {

/// Keeps the order of keys, at the price of slow look-ups: for configs and reports.
using Json = nlohmann::ordered_json;

/// For tables with a key per tensor.
using JsonTable = nlohmann::json;

/// Also accepts the `NaN` and `Infinity` that Python writes into configs; `formatJson` writes them back.
/// Throws Malformed.
Json parseConfig(std::string_view text);

/// `parseConfig` of a text file.
Json readJsonFile(const fs::path& path);

/// The same, for a caller that has the file's text already.
Json parseJsonFile(std::string_view text, const fs::path& path);

/// Strict JSON, as in a safetensors header or an index. Throws Malformed.
JsonTable parseJsonTable(std::string_view text);

/// The same for an object that is too large to hold as a tree: each member goes to `use`, and is then let go.
void forEachMember(std::string_view text,
                   const std::function<void(const std::string& key, const Json& value)>& use);

/// Indented by two, with a final line break.
std::string formatJson(const Json& value);

/// Throws for text that is not UTF-8.
std::string quoteJson(std::string_view text);

/// Python's constants count as numbers. Nothing for any other kind of value.
std::optional<double> numberIn(const Json& value);

/// The member, or null when `object` has none or is no object.
const Json& member(const Json& object, std::string_view key);

}  // namespace lens
