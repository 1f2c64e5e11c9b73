#include <QProcess>

#include "app/cli/arguments.h"
#include "core/values/address.h"
#include "tests/ui/driver.h"
#include "ui/export/command_line.h"

namespace lens::testing {

/// The command that the export dialog shows, through a real shell and the command line's own parser.
class DialogCommandTest : public QObject {
    Q_OBJECT

    static cli::Arguments parsedBack(const std::string& command) {
        QProcess shell;
        shell.start("sh", {"-c", QString::fromStdString("printf '%s\\0' " + command)});
        shell.waitForFinished();
        QList<QByteArray> words = shell.readAllStandardOutput().split('\0');
        words.removeLast();
        std::vector<const char*> argv;
        for (const QByteArray& word : words) argv.push_back(word.constData());
        return cli::parseArguments(static_cast<int>(argv.size()), argv.data()).value();
    }

private slots:
    void anyOptionsComeBackAsTheyWere() {
        std::mt19937 random(12);
        const auto oneOf = [&random](const auto& choices) { return choices[random() % choices.size()]; };
        const auto maybe = [&random] { return random() % 2 == 0; };
        const std::vector<std::string> texts{"a",     "two words",  "it's",     "$HOME `id` \"x\"",
                                             "[a,b]", "*.größe_层", "-x",       "--verify",
                                             "a=b\\", "export",     "new\nline"};
        const auto someTexts = [&] {
            std::vector<std::string> some(random() % 3);
            std::ranges::generate(some, [&] { return oneOf(texts); });
            return some;
        };

        for (int round = 0; round < 60; ++round) {
            OpenOptions open{.tensorParallelRules = maybe() ? oneOf(texts) : ""};
            for (const std::string& text : someTexts()) open.alsoFolders.emplace_back(text);
            const ExportOptions options{
                .destination = oneOf(texts),
                .dtype = oneOf(kOutputDTypes),
                .format = oneOf(std::array{"", "safetensors", "bin"}),
                .maxShardBytes =
                    oneOf(std::array<int64_t, 5>{1, 1500, 2'000'000, kDefaultShardBytes, kNoShardLimit}),
                .ties = oneOf(std::array{TiePolicy::Auto, TiePolicy::Copy, TiePolicy::Drop}),
                .state = oneOf(kStates),
                .names = {maybe(), someTexts(), someTexts(), someTexts()},
                .model = maybe() ? oneOf(texts) : "",
                .naming = oneOf(
                    std::array<std::optional<Naming>, 3>{std::nullopt, Naming::Live, Naming::Published}),
                .modelFolder = maybe(),
                .lora = oneOf(std::array{LoraMode::None, LoraMode::Adapter, LoraMode::Merge}),
                .loraAlpha = oneOf(std::array<std::optional<double>, 4>{std::nullopt, 16, 0.1, 1e-7}),
                .base = maybe() ? oneOf(texts) : "",
                .overflow = oneOf(std::array{OverflowPolicy::Fail, OverflowPolicy::Warn}),
                .verify = maybe(),
                .allowDamage = maybe(),
                .overwrite = maybe(),
                .resume = maybe()};
            const fs::path checkpoint = "/" + oneOf(texts);

            const std::string command = ui::commandLineFor(checkpoint, open, options);
            cli::Arguments parsed = parsedBack(command);
            parsed.options.destination = parsed.options.destination.lexically_normal();
            QVERIFY2(parsed.path == checkpoint && parsed.open == open && parsed.options == options,
                     command.c_str());
        }
    }

    void theShownCommandWritesWhatTheDialogDoes() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2-lora"));
        user.beginExport(scratch / "it's out");
        user.get<QComboBox>("shardSize").setCurrentText("12 KiB");
        user.waitForPreview();
        cli::Arguments parsed = parsedBack(user.textOf("command"));
        user.click("startExport");
        QVERIFY(user.outcomeOfExport().starts_with("Exported"));

        QCOMPARE(parsed.options.destination, to(scratch / "it's out"));
        parsed.options.destination = scratch / "again";
        exportNow(Address::of(parsed.path).path, parsed.options);
        QVERIFY(snapshotOf(scratch / "again") == snapshotOf(scratch / "it's out"));
    }
};

const bool kDialogCommandTest = addSuite<DialogCommandTest>(__FILE__);

}  // namespace lens::testing

#include "dialog_command_test.moc"
