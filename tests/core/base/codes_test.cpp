#include <set>

#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class CodesTest : public QObject {
    Q_OBJECT

    static std::string tableForTheManual() {
        std::string table = "| Code | Usually | Stops any export | Meaning |\n|---|---|---|---|\n";
        for (const CodeInfo& info : allCodes()) {
            table += fmt::format("| `{}` | {} | {} | {} |\n", info.name, nameOf(info.usual.severity),
                                 info.usual.blocksExport ? "yes" : "", info.meaning);
        }
        return table;
    }

private slots:
    /// With SHARDLENS_REWRITE_DOCS set, it writes the table first.
    void theManualListsTheTable() {
        const fs::path page = testData("../../docs/codes.md");
        const std::string text = readWholeFile(page);
        const std::string generated = text.substr(0, text.find("| Code |")) + tableForTheManual();
        if (qEnvironmentVariableIsSet("SHARDLENS_REWRITE_DOCS")) writeFile(page, generated);
        QVERIFY2(readWholeFile(page) == generated, "docs/codes.md is out of date; see docs/contributing.md");
    }

    void releasedNamesStayAndNoneIsUsedTwice() {
        std::set<std::string> names;
        for (const CodeInfo& info : allCodes()) QVERIFY(names.emplace(info.name).second);
        const QString released = QString::fromStdString(readWholeFile(testData("release-0.1/codes.txt")));
        for (const QString& name : released.split('\n', Qt::SkipEmptyParts)) {
            QVERIFY2(names.contains(name.toStdString()), qPrintable(name));
        }
    }

    void aFrontEndWordsTheRemedies() {
        const Finding finding = Finding(Code::MissingRank, "It is missing.").withRemedy(Remedy::Overwrite);
        QCOMPARE(finding.describe([](Remedy remedy) { return remedy == Remedy::AddFolder ? "Add it." : ""; }),
                 "It is missing.\nAdd it.");
    }
};

const bool kCodesTest = addSuite<CodesTest>(__FILE__);

}  // namespace lens::testing

#include "codes_test.moc"
