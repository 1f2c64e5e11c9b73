#include "ui/export/command_line.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens::ui {
namespace {

std::string shardSizeArgument(int64_t bytes) {
    if (bytes == kNoShardLimit) return "none";
    std::string unit;
    for (const char* larger : {"KB", "MB", "GB", "TB"}) {
        if (bytes % 1000 != 0) break;
        bytes /= 1000;
        unit = larger;
    }
    return std::to_string(bytes) + unit;
}

/// Never one that could be taken for a flag.
std::string pathArgument(const fs::path& path) {
    return shellQuote(path.native().starts_with('-') ? "./" + path.native() : path.native());
}

}  // namespace

std::string commandLineFor(const fs::path& checkpoint, const OpenOptions& open, const ExportOptions& options,
                           const std::string& program) {
    std::vector<std::string> words{shellQuote(program), "export", pathArgument(checkpoint),
                                   pathArgument(options.destination)};
    const auto add = [&words](const std::string& flag, std::string_view value) {
        words.push_back(flag + (value.starts_with('-') ? '=' : ' ') + shellQuote(value));
    };

    for (const fs::path& folder : open.alsoFolders) add("--also", folder.native());
    if (!open.tensorParallelRules.empty()) add("--tp-rules", open.tensorParallelRules.native());
    add("--dtype", nameOf(options.dtype));
    if (!options.format.empty()) add("--format", options.format);
    if (options.maxShardBytes != kDefaultShardBytes)
        add("--max-shard-size", shardSizeArgument(options.maxShardBytes));
    if (!options.model.empty()) add("--model", options.model);
    if (options.naming) add("--names", nameOf(*options.naming));
    if (options.modelFolder) words.emplace_back("--model-folder");
    if (options.lora != LoraMode::None) add("--lora", nameOf(options.lora));
    if (options.loraAlpha) add("--lora-alpha", fmt::to_string(*options.loraAlpha));
    if (!options.base.empty()) add("--base", options.base.native());
    if (options.ties != TiePolicy::Auto) add("--ties", nameOf(options.ties));
    if (options.state != State::Weights) add("--state", nameOf(options.state));
    if (options.names.excludeFrozen) words.emplace_back("--exclude-frozen");
    for (const std::string& glob : options.names.include) add("--include", glob);
    for (const std::string& glob : options.names.exclude) add("--exclude", glob);
    for (const std::string& prefix : options.names.stripPrefixes) add("--strip-prefix", prefix);
    if (options.overflow == OverflowPolicy::Warn) words.emplace_back("--allow-overflow");
    if (options.verify) words.emplace_back("--verify");
    if (options.allowDamage) words.emplace_back("--allow-damage");
    if (options.overwrite) words.emplace_back("--overwrite");
    if (options.resume) words.emplace_back("--resume");
    return separatedBy(words, " ");
}

std::string commandLineFor(const TickedSteps& ticked, bool averages, const ExportOptions& options,
                           const std::string& program) {
    const bool isFolderEnough = ticked.run.inner.empty() && ticked.run.only.empty();
    return fmt::format("{} --steps={}{}",
                       commandLineFor(isFolderEnough ? ticked.run.folder : ticked.steps.back().save.path,
                                      ticked.run.options, options, program),
                       shellQuote(ticked.argument), averages ? " --average" : "");
}

}  // namespace lens::ui
