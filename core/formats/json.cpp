#include "core/formats/json.h"

#include <array>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr std::array<std::string_view, 3> kPythonConstants{"-Infinity", "Infinity", "NaN"};

/// A string that no real config holds, to carry a constant through the strict parser.
std::string standInFor(std::string_view constant) {
    return fmt::format(R"("\u0000python:{}")", constant);
}

/// Replaces Python's constants, and bounds the depth before anything recurses over it.
std::string toStrictJson(std::string_view text) {
    std::string strict;
    strict.reserve(text.size());
    int depth = 0;
    bool inString = false;
    for (size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (inString && c == '\\' && at + 1 < text.size()) {
            strict += text[at++];
        } else if (c == '"') {
            inString = !inString;
        } else if (!inString) {
            depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
            if (depth > limits::kNesting) throw Error("it is past the depth limit of {}", limits::kNesting);
            const auto* constant = std::ranges::find_if(
                kPythonConstants, [&](std::string_view word) { return text.substr(at).starts_with(word); });
            if (constant != kPythonConstants.end()) {
                strict += standInFor(*constant);
                at += constant->size() - 1;
                continue;
            }
        }
        strict += text[at];
    }
    return strict;
}

template <class Result>
Result parseAs(std::string_view text) {
    try {
        return Result::parse(toStrictJson(text));
    } catch (const nlohmann::json::exception& error) {
        const std::string_view message = error.what();
        constexpr size_t kLongest = 200;  // the parser quotes its input
        throw Error(std::string(message.substr(message.find(']') + 2, kLongest)));
    }
}

}  // namespace

Json readJsonFile(const fs::path& path) {
    const std::string text = readTextFile(path);
    try {
        return parseAs<Json>(text);
    } catch (const Error& error) {
        throw Error("{} is not valid JSON: {}. Correct it, or copy it again.", path.string(), error.what());
    }
}

JsonTable parseJsonTable(std::string_view text) {
    return parseAs<JsonTable>(text);
}

std::string formatJson(const Json& value) {
    std::string text = value.dump(2, ' ', false, Json::error_handler_t::replace);
    for (const std::string_view constant : kPythonConstants) {
        text = replaceAll(std::move(text), standInFor(constant), constant);
    }
    return text + '\n';
}

std::string quoteJson(std::string_view text) {
    try {
        return Json(text).dump();
    } catch (const Json::type_error&) {
        throw Error(
            "The name {} is not valid UTF-8, so no reader would load it. Leave it out with --exclude.", text);
    }
}

const Json& member(const Json& object, std::string_view key) {
    static const Json null;
    if (!object.is_object()) return null;
    const auto found = object.find(std::string(key));
    return found != object.end() ? *found : null;
}

}  // namespace lens
