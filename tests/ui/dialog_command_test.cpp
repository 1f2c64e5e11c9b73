#include <QApplication>
#include <QClipboard>
#include <QProcess>
#include <QRegularExpression>
#include <QTreeView>

#include "app/cli/arguments.h"
#include "core/base/text.h"
#include "core/values/address.h"
#include "tests/ui/driver.h"
#include "ui/export/command_line.h"

namespace lens::testing {

/// The commands and the Python that the window gives, through a real shell and a real Python.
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

    /// With the package of the sources, and this build's program. Returns what went wrong.
    static std::string faultOfRunning(const std::string& python, const Scratch& scratch) {
        const fs::path package = scratch / "site/shardlens";
        if (!fs::exists(package)) {
            fs::create_directories(package / "bin");
            fs::copy(testData("../../app/python/shardlens"), package);
            fs::create_symlink(SHARDLENS_CLI, package / "bin/shardlens-cli");
        }
        QProcess process;
        process.setWorkingDirectory(QString::fromStdString(package.parent_path()));
        process.start("python3", {"-c", QString::fromStdString(python)});
        if (process.waitForFinished() && process.exitCode() == 0) return {};
        return python + process.readAllStandardError().toStdString();
    }

    /// As on the host itself, if the suite runs through one.
    static std::string copiedPython() {
        return QApplication::clipboard()->text().remove(QRegularExpression("ssh://[^/]*")).toStdString();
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

            const std::string command = ui::commandLineFor({{checkpoint, open}, options});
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
        user.click("copyExportAsPython");
        const std::string python = copiedPython();
        user.click("startExport");
        QVERIFY(user.outcomeOfExport().starts_with("Exported"));

        QCOMPARE(parsed.options.destination, to(scratch / "it's out"));
        parsed.options.destination = scratch / "again";
        exportNow(Address::of(parsed.path).path, parsed.options);
        QVERIFY(snapshotOf(scratch / "again") == snapshotOf(scratch / "it's out"));

        fs::remove_all(scratch / "it's out");
        VERIFY_NO_FAULT(faultOfRunning(python, scratch));
        QVERIFY(snapshotOf(scratch / "again") == snapshotOf(scratch / "it's out"));
    }

    void everyOptionIsAKeywordOfPythons() {
        const Scratch scratch;
        const ui::ExportCall call{
            {"/run", {.alsoFolders = {"a", "b"}, .tensorParallelRules = "rules"}, "srun -p cpu"},
            {.destination = "out",
             .format = "bin",
             .maxShardBytes = 1500,
             .ties = TiePolicy::Drop,
             .state = State::Module,
             .names = {true, {"a"}, {"b"}, {"c"}},
             .model = "ema",
             .naming = Naming::Live,
             .modelFolder = true,
             .lora = LoraMode::Merge,
             .loraAlpha = 1e-7,
             .base = "base",
             .overflow = OverflowPolicy::Warn,
             .verify = true,
             .allowDamage = true,
             .overwrite = true,
             .resume = true},
            "4,8",
            /*averages=*/true};
        const std::string mock = R"(
import shardlens, unittest.mock
shardlens.open = unittest.mock.create_autospec(shardlens.open, return_value=unittest.mock.MagicMock())
opened = shardlens.open.return_value.__enter__.return_value = unittest.mock.create_autospec(shardlens.Checkpoint, instance=True)
)";
        const std::string asserts = R"(
assert shardlens.open.call_args.kwargs == dict(also=["a", "b"], tp_rules="rules", remote_prefix="srun -p cpu")
given = opened.export.call_args.kwargs
assert (len(given), given["lora_alpha"], given["include"], given["steps"]) == (22, 1e-7, ["a"], "4,8"), given
)";
        VERIFY_NO_FAULT(faultOfRunning(mock + ui::pythonFor(call) + asserts, scratch));
    }

    void tensorsAreCopiedAsPython() {
        const Scratch scratch;
        const std::string odd = "it's \"größe\" \\ {x}\nimport os";
        SyntheticRun{.groups = {{{"plain", {4}, noise(1)}, {odd, {2, 3}, noise(2)}}}}.save(scratch /
                                                                                           "a \"run\"");
        Driver user;
        user.open(scratch / "a \"run\"");
        // These tests have no torch, so the lines stop short of reading.
        const auto faultOfCopy = [&](const std::string& condition) {
            return faultOfRunning(replaceAll(copiedPython(), ".torch()", "") + "assert " + condition,
                                  scratch);
        };

        user.chooseTensor("plain");
        user.showPage("Tensor");
        user.chooseItem("state", "Adam's exp_avg");
        user.click("copyTensorAsPython");
        VERIFY_SAYS(copiedPython(), R"(tensor = checkpoint["plain"].state("exp_avg").torch())");
        VERIFY_NO_FAULT(faultOfCopy("tensor.shape == (4,)"));

        user.get<QTreeView>("tree").selectAll();
        user.get<QAction>("copyAsPython").trigger();
        QTRY_VERIFY(copiedPython().find("for name in names") != std::string::npos);
        VERIFY_NO_FAULT(faultOfCopy("sorted(tensor.shape for tensor in tensors.values()) == [(2, 3), (4,)]"));
    }
};

const bool kDialogCommandTest = addSuite<DialogCommandTest>(__FILE__);

}  // namespace lens::testing

#include "dialog_command_test.moc"
