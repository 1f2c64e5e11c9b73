#include "app/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "app/cli/abbreviations.h"
#include "app/cli/launcher.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/service/formats.h"

namespace lens::cli {
namespace {

constexpr const char* kPathHelp =
    "A run, checkpoint or tag folder, `latest`, a rank's file, or plain weights; on a host, ssh://HOST/PATH";
constexpr const char* kOutHelp = "A folder, or one .safetensors, .bin, .pt or .pth file";

class Parser {
public:
    void addCommands() {
        app_.set_version_flag("--version", "shardlens-cli " SHARDLENS_VERSION);
        app_.require_subcommand(1);
        app_.get_formatter()->column_width(32);
        app_.footer(
            "Exit status: 0 done; 1 failed, or check or diff found something; 2 bad usage; 130 interrupted.\n"
            "For a command's options: shardlens-cli COMMAND --help");

        CLI::App& inspect =
            addCommand("inspect", "List the groups, tensors, ties and findings; reads no weights",
                       Arguments::Command::Inspect);
        inspect.add_flag("--json", arguments_.json, "Print JSON");
        addExport();
        addUniversal();
        addCommand("check", "Read everything and report problems", Arguments::Command::Check)
            .add_flag("--json", arguments_.json, "Print JSON");
        addCommand("stats", "Measure every tensor's weights", Arguments::Command::Stats)
            .add_flag("--json", arguments_.json, "Print JSON");
        addDiff();
        addHistory();
        addDropIn("zero_to_fp32", "Export in fp32, with the flags of DeepSpeed's script");
        addText(addDropIn("zero_to_torch", "Export in a chosen dtype, with the flags of DeepSpeed's script"),
                "--dtype", "fp32|fp16|bf16", "The output dtype",
                [this](const std::string& text) { arguments_.options.dtype = parseOutputDType(text); })
            ->required();
        addServe();
    }

    std::optional<Arguments> parse(int argc, const char* const* argv) {
        const std::vector<std::string> words = withoutAbbreviations({argv + 1, argv + argc});
        try {
            app_.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them from the back
        } catch (const CLI::Success& success) {
            app_.exit(success);
            return std::nullopt;
        } catch (const CLI::ParseError& error) {
            if (!app_.get_subcommands().empty()) {
                throw Error(Code::BadUsage, "{}", error.what())
                    .withLines(
                        fmt::format("See shardlens-cli {} --help.", app_.get_subcommands()[0]->get_name()));
            }
            throw Error(Code::BadUsage, "{}",
                        argc > 1 ? fmt::format("'{}' is not a command.", argv[1]) : "Name a command.")
                .withLines('\n' + app_.help());
        }
        if (distributed_) arguments_.options.task = taskFromLauncher();
        return arguments_;
    }

private:
    /// CLI11 would split a path at its spaces and read "[a,b]" as a list, so every value arrives as text.
    static CLI::Option* addText(CLI::App& command, const std::string& name, const std::string& type,
                                const std::string& help, const std::function<void(const std::string&)>& use) {
        return command.add_option_function<std::string>(name, use, help)
            ->type_name(type)
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }

    static CLI::Option* addPath(CLI::App& command, const std::string& name, const std::string& type,
                                const std::string& help, fs::path& path) {
        return addText(command, name, type, help, [&path](const std::string& text) { path = text; });
    }

    template <class Value>
    static CLI::Option* addRepeatable(CLI::App& command, const std::string& name, const std::string& type,
                                      const std::string& help, std::vector<Value>& values) {
        const auto collect = [&values](const CLI::results_t& texts) {
            values.assign(texts.begin(), texts.end());
            return true;
        };
        return command.add_option(name, collect, help + " (repeatable)")
            ->type_name(type)
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }

    template <class Value>
    static CLI::Option* addChoice(CLI::App& command, const std::string& name, const std::string& help,
                                  std::vector<Value> choices, Value& target) {
        std::vector<std::string> words;
        words.reserve(choices.size());
        for (const Value choice : choices) words.emplace_back(nameOf(choice));
        return addOneOf(command, name, help, words,
                        [choices, &target](size_t index) { target = choices[index]; });
    }

    static CLI::Option* addOneOf(CLI::App& command, const std::string& name, const std::string& help,
                                 const std::vector<std::string>& words,
                                 const std::function<void(size_t)>& choose) {
        const std::string all = separatedBy(words, "|");
        return addText(command, name, all, help, [=](const std::string& text) {
            const auto chosen = std::ranges::find(words, text);
            if (chosen == words.end())
                throw Error(Code::BadUsage, "{} '{}' is not one of {}.", name, text, all);
            choose(chosen - words.begin());
        });
    }

    void addFormat(CLI::App& command) {
        std::vector<std::string> names;
        for (const FormatInfo& format : exportFormats()) names.emplace_back(format.name);
        addOneOf(command, "--format", names[0] + " by default", names,
                 [this, names](size_t index) { arguments_.options.format = names[index]; });
    }

    CLI::App& addCommand(const std::string& name, const std::string& help, Arguments::Command kind) {
        CLI::App& command = *app_.add_subcommand(name, help);
        command.footer("");
        command.preparse_callback([this, kind](size_t /*remaining*/) { arguments_.command = kind; });
        addPath(command, kind == Arguments::Command::Diff ? "A" : "PATH", "", kPathHelp, arguments_.path)
            ->required();
        addText(command, "-t,--tag", "TAG", "The tag to open, such as global_step100; by default `latest`",
                [this](const std::string& tag) { arguments_.open.tag = tag; });
        addRepeatable(command, "--also", "DIR", "Another node's folder with more of the ranks",
                      arguments_.open.alsoFolders);
        addPath(command, "--tp-rules", "FILE", "JSON that says how to join tensor-parallel slices",
                arguments_.open.tensorParallelRules);
        command
            .add_option("--threads", arguments_.threads,
                        "By default the cores; more hide a network disk's latency")
            ->check(CLI::Range(1, 1024).description(""))
            ->type_name("N");
        command.add_flag("-d,--debug", arguments_.debug,
                         "Print each rank's flat groups and the element totals");
        addText(command, "--remote-prefix", "COMMAND",
                "For ssh:// paths: run under it there, such as 'srun -p cpu'",
                [this](const std::string& prefix) { arguments_.remotePrefix = prefix; });
        command.add_flag("--copy-program", arguments_.copyProgram,
                         "For ssh:// paths: copy shardlens-cli to a host that lacks it, without asking");
        return command;
    }

    void addServe() {
        CLI::App& command = *app_.add_subcommand(
            "serve", "Answer another Shardlens on standard input and output; ssh starts this");
        command.footer("");
        command.callback([this] { arguments_.command = Arguments::Command::Serve; });
        command.add_flag("--identify", arguments_.identify,
                         "Print the version, the protocol and the build, and end");
        command.add_flag("--keep-measures", arguments_.keepMeasures,
                         "Keep statistics in the cache, as the window does");
        command.add_flag("--python", arguments_.isForPython,
                         "Answer the Python package instead, which starts this");
    }

    void addDiff() {
        CLI::App& command = addCommand("diff", "Compare two checkpoints or exports by name, shape and value",
                                       Arguments::Command::Diff);
        addPath(command, "B", "", "The same; --tag and --also apply to A only", arguments_.otherPath)
            ->required();
        command.add_flag("--json", arguments_.json, "Print JSON");
    }

    void addHistory() {
        CLI::App& command =
            addCommand("history", "Follow a run through its steps, and say when a tensor jumped",
                       Arguments::Command::History);
        addRepeatable(command, "--exports", "DIR", "A further folder to look for receipts in",
                      arguments_.exportFolders);
        command.add_flag("--json", arguments_.json, "Print JSON");
    }

    void addSteps(CLI::App& command) {
        CLI::Option* steps = addText(command, "--steps", "STEPS",
                                     "all, last:N or 4,8,12; each goes into OUT under its own name",
                                     [this](const std::string& text) { arguments_.steps.emplace(text); });
        command.add_flag("--average", arguments_.average, "Write one model, the mean of those steps")
            ->needs(steps);
    }

    void addShardSize(CLI::App& command, const std::string& name) {
        addText(command, name, "SIZE", "5GB by default; KB to TB, KiB to TiB, bytes, or none",
                [this](const std::string& text) { arguments_.options.maxShardBytes = parseShardSize(text); });
    }

    void addAllowDamage(CLI::App& command) {
        command.add_flag("--allow-damage", arguments_.options.allowDamage,
                         "Export even if a proof fails, with a warning");
    }

    void addExport() {
        CLI::App& command = addCommand("export", "Write the weights as safetensors or pytorch_model.bin",
                                       Arguments::Command::Export);
        ExportOptions& options = arguments_.options;
        addPath(command, "OUT", "", kOutHelp, options.destination)->required();

        command.option_defaults()->group("What to write");
        addText(command, "--dtype", "fp32|fp16|bf16|fp8|fp8-block",
                "fp32 by default; only floats are cast. fp8 is for serving, and needs --model-folder",
                [&options](const std::string& text) { options.setPrecision(parsePrecision(text)); });
        addFormat(command);
        addShardSize(command, "--max-shard-size");
        addChoice<TiePolicy>(command, "--ties",
                             "For safetensors; auto drops only a head that config.json ties",
                             {TiePolicy::Auto, TiePolicy::Copy, TiePolicy::Drop}, options.ties);
        addChoice<State>(command, "--state", "The best weights, their 16-bit copy, or a moment of Adam",
                         {kStates.begin(), kStates.end()}, options.state);
        addText(command, "--model", "NAME", "One of several models in the checkpoint; inspect lists them",
                [&options](const std::string& name) { options.model = name; });
        addOneOf(command, "--names", "As the model is published (in a model folder), or as it was trained",
                 {"published", "live"}, [&options](size_t index) {
                     options.naming = index == 0 ? Naming::Published : Naming::Live;
                 });
        command.add_flag("--model-folder", options.modelFolder,
                         "Add the config and tokenizer, so that transformers loads it");
        addChoice<LoraMode>(command, "--lora", "Write PEFT's adapter, or the base with it merged in",
                            {LoraMode::Adapter, LoraMode::Merge}, options.lora);
        command.add_option("--lora-alpha", options.loraAlpha, "For a run that saved no adapter_config.json")
            ->type_name("N");
        addPath(command, "--base", "PATH", "The base model, for its weights, config or tokenizer",
                options.base);

        command.option_defaults()->group("Which steps");
        addSteps(command);

        command.option_defaults()->group("Which tensors");
        command.add_flag("--exclude-frozen", options.names.excludeFrozen, "Leave out frozen parameters");
        addRepeatable(command, "--include", "GLOB", "Only names that match", options.names.include);
        addRepeatable(command, "--exclude", "GLOB", "No names that match", options.names.exclude);
        addRepeatable(command, "--strip-prefix", "TEXT", "Remove it from the front of names",
                      options.names.stripPrefixes);

        addHow(command);
        command.add_flag_callback(
            "--allow-overflow", [&options] { options.overflow = OverflowPolicy::Warn; },
            "Let values beyond fp16 become Inf");
    }

    void addUniversal() {
        CLI::App& command =
            addCommand("universal", "Write a checkpoint that DeepSpeed resumes on another number of GPUs",
                       Arguments::Command::Export);
        ExportOptions& options = arguments_.options;
        addPath(command, "OUT", "", "A new folder, or the one that holds global_stepN", options.destination)
            ->required();
        command.add_flag("--exclude-frozen", options.names.excludeFrozen, "Leave out frozen parameters");
        addHow(command);
        command.final_callback([&options] { options.format = kUniversalFormat; });
    }

    void addHow(CLI::App& command) {
        ExportOptions& options = arguments_.options;
        command.option_defaults()->group("How");
        command.add_flag("--dry-run", arguments_.dryRun, "Print the plan and write nothing");
        command.add_flag("--verify", options.verify,
                         "Also compare all of the 16-bit copy, and read the output back");
        addAllowDamage(command);
        command.add_flag("--overwrite", options.overwrite, "Replace an earlier export, whole");
        command.add_flag_callback(
            "--no-sync", [&options] { options.sync = false; }, "Do not wait for the disk");
        command.add_flag("--resume", options.resume,
                         "Keep finished shards when interrupted, and skip them next time");
        command.add_flag("--distributed", distributed_,
                         "Share the shards among the tasks of srun, a job array or mpirun");
    }

    CLI::App& addDropIn(const std::string& name, const std::string& help) {
        CLI::App& command = addCommand(name, help, Arguments::Command::Export);
        ExportOptions& options = arguments_.options;
        addPath(command, "OUT", "", kOutHelp, options.destination)->required();
        addShardSize(command, "--max_shard_size");
        command.add_flag_callback(
            "--safe_serialization", [&options] { options.format = "safetensors"; },
            "Write safetensors, not .bin");
        command.add_flag("--exclude_frozen_parameters", options.names.excludeFrozen,
                         "Leave out frozen parameters");
        addAllowDamage(command);
        command.final_callback([&options] {
            if (options.format.empty() && !formatOfDestination(options.destination)) options.format = "bin";
            options.overwrite = true;
            options.isDropIn = true;
            options.overflow = OverflowPolicy::Warn;
        });
        return command;
    }

    CLI::App app_{"Inspects and exports DeepSpeed and FSDP checkpoints, without Python.", "shardlens-cli"};
    Arguments arguments_;
    bool distributed_ = false;
};

}  // namespace

std::optional<Arguments> parseArguments(int argc, const char* const* argv) {
    Parser parser;
    parser.addCommands();
    return parser.parse(argc, argv);
}

}  // namespace lens::cli
