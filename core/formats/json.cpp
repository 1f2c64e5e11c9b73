#include "core/formats/json.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/json_builder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr std::array<std::string_view, 3> kPythonConstants{"-Infinity", "Infinity", "NaN"};

/// A string that no real config holds, to carry a constant through the strict parser.
std::string standInFor(std::string_view constant) {
    return fmt::format(R"("\u0000python:{}")", constant);
}

/// Where the next token may start: after the whole string that opens at `at`, or else one character on.
size_t stepOver(std::string_view text, size_t at) {
    if (text[at] != '"') return at + 1;
    for (++at; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] == '\\') ++at;
    }
    return std::min(at + 1, text.size());
}

/// Copying and printing a value recurse, so its depth is bounded before it is built.
void refuseDeepNesting(std::string_view text) {
    int depth = 0;
    for (size_t at = 0; at < text.size(); at = stepOver(text, at)) {
        if (text[at] == '[' || text[at] == '{') ++depth;
        if (text[at] == ']' || text[at] == '}') --depth;
        if (depth > limits::kNesting) throw Malformed("it is past the depth limit of {}", limits::kNesting);
    }
}

std::string withStandIns(std::string_view text) {
    std::string strict;
    while (!text.empty()) {
        const auto isNext = [&](std::string_view constant) { return text.starts_with(constant); };
        const auto* constant = std::ranges::find_if(kPythonConstants, isNext);
        const bool isConstant = constant != kPythonConstants.end();
        const std::string_view token = isConstant ? *constant : text.substr(0, stepOver(text, 0));
        strict += isConstant ? standInFor(token) : std::string(token);
        text.remove_prefix(token.size());
    }
    return strict;
}

}  // namespace

Json parseConfig(std::string_view text) {
    refuseDeepNesting(text);
    return buildJson(withStandIns(text));
}

Json readJsonFile(const fs::path& path) {
    return parseJsonFile(readTextFile(path), path);
}

Json parseJsonFile(std::string_view text, const fs::path& path) {
    try {
        return parseConfig(text);
    } catch (const Malformed& fault) {
        throw Error(Code::BadConfig, "{} is not valid JSON: {}. Correct it, or copy it again.", path.string(),
                    fault.what())
            .inFile(path);
    }
}

JsonTable parseJsonTable(std::string_view text) {
    refuseDeepNesting(text);
    try {
        return JsonTable::parse(text);
    } catch (const JsonTable::exception& error) {
        throwBadJson(error);
    }
}

void forEachMember(std::string_view text, const MemberUse& use) {
    if (!trim(text).starts_with('{')) throw Malformed("it is not an object");
    refuseDeepNesting(text);
    buildJson(text, use);
}

std::string formatJson(const Json& value) {
    static const RE2 kStandIn(R"re("\\u0000python:(-?Infinity|NaN)")re", RE2::Latin1);
    std::string text = value.dump(2, ' ', false, Json::error_handler_t::replace);
    RE2::GlobalReplace(&text, kStandIn, R"(\1)");
    return text + '\n';
}

std::string quoteJson(std::string_view text) {
    try {
        return Json(text).dump();
    } catch (const Json::type_error&) {
        throw Error(Code::FormatCannotHold, "The name {} is not valid UTF-8, so no reader would load it.",
                    text)
            .withRemedy(Remedy::ExcludeTensor);
    }
}

std::optional<double> numberIn(const Json& value) {
    if (value.is_number()) return value.get<double>();
    if (!value.is_string()) return std::nullopt;
    for (const std::string_view constant : kPythonConstants) {
        if (value.dump() == standInFor(constant)) return std::stod(std::string(constant));
    }
    return std::nullopt;
}

const Json& member(const Json& object, std::string_view key) {
    static const Json null;
    if (!object.is_object()) return null;
    const auto found = object.find(std::string(key));
    return found != object.end() ? *found : null;
}

}  // namespace lens
