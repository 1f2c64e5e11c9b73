#include "core/formats/tokenizer_size.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

/// tokenizer.json is mostly its vocabulary, which would take long to hold as a tree.
JsonTable onlyMemberOf(const fs::path& file, const std::string& key) {
    if (!isFile(file)) return nullptr;
    const auto keeps = [&key](int depth, JsonTable::parse_event_t event, const JsonTable& parsed) {
        return depth != 1 || event != JsonTable::parse_event_t::key || parsed == key;
    };
    const JsonTable object = JsonTable::parse(readTextFile(file), keeps, false);
    return object.contains(key) ? object[key] : nullptr;
}

int64_t tokensIn(const fs::path& folder) {
    int64_t highest = -1;
    const auto see = [&highest](const auto& id) {
        if (id.is_number_integer()) highest = std::max<int64_t>(highest, id.template get<int32_t>());
    };
    const JsonTable decoder = onlyMemberOf(folder / "tokenizer_config.json", "added_tokens_decoder");
    if (decoder.is_object()) {
        for (const auto& entry : decoder.items()) see(Json(parseDigits(entry.key()).value_or(-1)));
    }
    if (highest < 0 && isFile(folder / "added_tokens.json")) {
        for (const Json& id : readJsonFile(folder / "added_tokens.json")) see(id);
    }
    if (highest < 0) {
        for (const JsonTable& token : onlyMemberOf(folder / "tokenizer.json", "added_tokens")) {
            if (token.contains("id")) see(token["id"]);
        }
    }
    return highest + 1;
}

}  // namespace

int64_t tokensInTokenizer(const std::vector<fs::path>& folders) {
    try {
        for (const fs::path& folder : folders) {
            if (const int64_t tokens = tokensIn(folder); tokens > 0) return tokens;
        }
    } catch (const Error&) {
        return 0;  // whoever copies the file says what is wrong with it
    }
    return 0;
}

}  // namespace lens
