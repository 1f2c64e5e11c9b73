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

/// One of the command line's options. Python's keyword has underscores for its hyphens.
struct Option {
    enum class Kind { Switch, Text, Number, List };

    std::string name;
    Kind kind = Kind::Switch;
    std::vector<std::string> values;
};

/// Keeps those that say something.
class Options {
public:
    void addSwitch(const char* name, bool isOn) {
        if (isOn) all_.push_back({name});
    }
    void addText(const char* name, std::string_view value, Option::Kind kind = Option::Kind::Text) {
        if (!value.empty()) all_.push_back({name, kind, {std::string(value)}});
    }
    void addList(const char* name, std::vector<std::string> values) {
        if (!values.empty()) all_.push_back({name, Option::Kind::List, std::move(values)});
    }

    void appendFlags(std::vector<std::string>& words) const {
        for (const auto& [name, kind, values] : all_) {
            if (kind == Option::Kind::Switch) words.push_back("--" + name);
            for (const std::string& value : values)
                words.push_back(
                    fmt::format("--{}{}{}", name, value.starts_with('-') ? '=' : ' ', shellQuote(value)));
        }
    }

    void appendKeywords(std::vector<std::string>& arguments) const {
        for (const Option& option : all_)
            arguments.push_back(replaceAll(option.name, "-", "_") + '=' + valueInPython(option));
    }

private:
    static std::string valueInPython(const Option& option) {
        if (option.kind == Option::Kind::Switch) return "True";
        if (option.kind == Option::Kind::Number) return option.values[0];
        std::vector<std::string> literals(option.values.size());
        std::ranges::transform(option.values, literals.begin(), pythonLiteral);
        return option.kind == Option::Kind::List ? '[' + separatedBy(literals, ", ") + ']' : literals[0];
    }

    std::vector<Option> all_;
};

Options optionsOfOpening(const Origin& origin) {
    Options all;
    all.addList("also", {origin.options.alsoFolders.begin(), origin.options.alsoFolders.end()});
    all.addText("tp-rules", origin.options.tensorParallelRules.native());
    all.addText("remote-prefix", origin.remotePrefix);
    return all;
}

Options optionsOfExport(const ExportCall& call) {
    const ExportOptions& options = call.options;
    Options all;
    if (!options.isUniversal()) {
        all.addText("dtype", nameOf(options.precision()));
        all.addText("format", options.format);
    }
    if (options.maxShardBytes != kDefaultShardBytes)
        all.addText("max-shard-size", shardSizeArgument(options.maxShardBytes));
    all.addText("model", options.model);
    if (options.naming) all.addText("names", nameOf(*options.naming));
    all.addSwitch("model-folder", options.modelFolder);
    if (options.lora != LoraMode::None) all.addText("lora", nameOf(options.lora));
    if (options.loraAlpha)
        all.addText("lora-alpha", fmt::to_string(*options.loraAlpha), Option::Kind::Number);
    all.addText("base", options.base.native());
    if (options.ties != TiePolicy::Auto) all.addText("ties", nameOf(options.ties));
    if (options.state != State::Weights) all.addText("state", nameOf(options.state));
    all.addSwitch("exclude-frozen", options.names.excludeFrozen);
    all.addList("include", options.names.include);
    all.addList("exclude", options.names.exclude);
    all.addList("strip-prefix", options.names.stripPrefixes);
    all.addSwitch("allow-overflow", options.overflow == OverflowPolicy::Warn);
    all.addSwitch("verify", options.verify);
    all.addSwitch("allow-damage", options.allowDamage);
    all.addSwitch("overwrite", options.overwrite);
    all.addSwitch("resume", options.resume);
    all.addText("steps", call.steps);
    all.addSwitch("average", call.averages);
    return all;
}

const char* commandOf(const ExportCall& call) {
    return call.options.isUniversal() ? "universal" : "export";
}

/// On one line if that is short, and else one item to a line, inside the `with`.
std::string itemsInPython(const std::vector<std::string>& items) {
    constexpr size_t kLongestLine = 76;
    std::string line = separatedBy(items, ", ");
    if (line.size() <= kLongestLine) return line;
    return fmt::format("\n        {},\n    ", separatedBy(items, ",\n        "));
}

std::string openingInPython(const Origin& origin) {
    std::vector<std::string> arguments{pythonLiteral(origin.path)};
    optionsOfOpening(origin).appendKeywords(arguments);
    return fmt::format("import shardlens\n\nwith shardlens.open({}) as checkpoint:\n",
                       separatedBy(arguments, ", "));
}

}  // namespace

ExportCall ExportCall::of(const ExportRequest& request, ExportOptions options, bool averages) {
    const CheckpointInfo& info = request.checkpoint->info();
    const TickedSteps& ticked = request.ticked;
    if (ticked.steps.empty())
        return {{info.location.path, info.openedWith, request.remotePrefix}, std::move(options)};
    const bool isFolderEnough = ticked.run.inner.empty() && ticked.run.only.empty();
    const fs::path path = isFolderEnough ? ticked.run.folder : ticked.steps.back().save.path;
    return {{path, ticked.run.options, request.remotePrefix}, std::move(options), ticked.argument, averages};
}

std::string commandLineFor(const ExportCall& call, const std::string& program) {
    std::vector<std::string> words{shellQuote(program), commandOf(call), pathArgument(call.origin.path),
                                   pathArgument(call.options.destination)};
    optionsOfOpening(call.origin).appendFlags(words);
    optionsOfExport(call).appendFlags(words);
    return separatedBy(words, " ");
}

std::string pythonFor(const ExportCall& call) {
    std::vector<std::string> arguments{pythonLiteral(call.options.destination)};
    optionsOfExport(call).appendKeywords(arguments);
    return fmt::format("{}    checkpoint.{}({})\n", openingInPython(call.origin), commandOf(call),
                       itemsInPython(arguments));
}

std::string pythonFor(const Origin& origin, const std::vector<std::string>& names, State state) {
    std::vector<std::string> literals(names.size());
    std::ranges::transform(names, literals.begin(), pythonLiteral);
    const std::string reading =
        state == State::Weights ? ".torch()" : fmt::format(R"(.state("{}").torch())", nameOf(state));
    if (names.size() == 1)
        return fmt::format("{}    tensor = checkpoint[{}]{}\n", openingInPython(origin), literals[0],
                           reading);
    return fmt::format("{}    names = [{}]\n    tensors = {{name: checkpoint[name]{} for name in names}}\n",
                       openingInPython(origin), itemsInPython(literals), reading);
}

}  // namespace lens::ui
