#include "app/cli/abbreviations.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens::cli {

std::vector<std::string> withoutAbbreviations(std::vector<std::string> words) {
    if (words.empty() || !words[0].starts_with("zero_to_")) return words;
    // Only the script's own flags, so that one of ours makes no abbreviation ambiguous.
    std::vector<std::string> flags{"--debug",          "--exclude_frozen_parameters", "--help",
                                   "--max_shard_size", "--safe_serialization",        "--tag"};
    if (words[0] == "zero_to_torch") flags.emplace_back("--dtype");

    for (std::string& word : words) {
        if (word == "--") break;
        const std::string start = word.substr(0, word.find('='));
        if (!start.starts_with("--")) continue;
        std::vector<std::string> meant = flags;
        std::erase_if(meant, [&](const std::string& flag) { return !flag.starts_with(start); });
        if (meant.size() > 1) {
            throw Error(Code::BadUsage, "{} could be {}. Spell it out.", start, separatedBy(meant, " or "));
        }
        if (meant.size() == 1) word.replace(0, start.size(), meant[0]);
    }
    return words;
}

}  // namespace lens::cli
