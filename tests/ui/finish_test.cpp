#include <QAccessible>
#include <QCheckBox>
#include <QComboBox>
#include <QHeaderView>
#include <QTabBar>
#include <QTabWidget>
#include <QTextBrowser>

#include "tests/ui/driver.h"
#include "ui/widgets/theme.h"

namespace lens::testing {

class FinishTest : public QObject {
    Q_OBJECT

    static void visitEveryPage(Driver& user, const std::function<void()>& look) {
        auto& pages = user.get<QTabWidget>("pages");
        for (int page = 0; page < pages.count(); ++page) {
            pages.setCurrentIndex(page);
            QTest::qWait(100);
            look();
        }
        user.showPage("Tensor");
        user.get<QTabBar>("views").setCurrentIndex(1);
        look();
    }

private slots:
    void theFilterTakesGlobsAndSaysWhenNothingMatches() {
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.type("filter", "layers.1.*.[kv]_proj");
        QTRY_VERIFY(user.rowsOf("tree").ends_with(
            "\n  model.layers.1.self_attn.k_proj.weight\n  model.layers.1.self_attn.v_proj.weight\n"));
        QVERIFY(user.textOf("noMatch").empty());
        user.type("filter", "*.bias <b>");
        QTRY_COMPARE(user.textOf("noMatch"), "No tensor matches “*.bias <b>”.");
    }

    void theConfigsAreOneTreeToSearch() {
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.showPage("Config");
        QTRY_VERIFY(!user.rowsOf("config").empty());
        VERIFY_SAYS(user.rowsOf("config", 2), "The model's config.json|\n", "  hidden_size|32\n",
                    "  zero_optimization|\n");
        user.type("configSearch", "STAGE 3");
        QTRY_COMPARE(user.rowsOf("config", 2), "The model's config.json|Nothing matches\nDeepSpeed's "
                                               "config|\n  zero_optimization|\n    stage|3\n"
                                               "The trainer's state|Nothing matches\n");
    }

    void noTextHasAFlagOrAnInternalTerm() {
        for (const char* name : {"llama-z1-bf16-w4-tp2", "pipe-z1-bf16-w4-pp2", "z3-bf16-w3"}) {
            Driver user;
            user.open(realCheckpoint(name));
            std::string texts = user.rowsOf("tree");
            user.chooseItem("grouping", "By file");
            QTRY_VERIFY(user.rowsOf("tree").find("optim_states") != std::string::npos);
            texts += user.rowsOf("tree");
            visitEveryPage(user, [&] {
                for (const QLabel* label : user.window.findChildren<QLabel*>())
                    texts += label->text().toStdString() + '\n';
            });
            for (const char* term : {" --", "model rank", "storage", "in module", "shared_params", "· decay"})
                QVERIFY2(texts.find(term) == std::string::npos, term);
        }
    }

    void everyControlIsReachedByTabAndHasAName() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        user.get<QAction>("compareBefore").trigger();
        QStringList faults;
        int controls = 0;
        const auto examine = [&] {
            for (QWidget* widget : user.window.findChildren<QWidget*>()) {
                const bool isPart = widget->focusProxy() != nullptr ||
                                    qobject_cast<QHeaderView*>(widget) != nullptr ||
                                    widget->inherits("QLabel");
                if (!widget->isVisible() || widget->focusPolicy() == Qt::NoFocus || isPart) continue;
                ++controls;
                const bool isNamed =
                    !widget->accessibleName().isEmpty() ||
                    !QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty();
                if (!isNamed || (widget->focusPolicy() & Qt::TabFocus) == 0)
                    faults << widget->metaObject()->className() + (' ' + widget->objectName());
            }
        };
        visitEveryPage(user, examine);
        user.click("export");
        user.click("more");
        examine();
        QCOMPARE(faults.join(", "), "");
        QVERIFY(controls > 80);
    }

    void aFaultIsFoundAndAModelExportedByKeysAlone() {
        const Scratch scratch;
        fs::copy(testData("runs/sft-faulty"), scratch / "run", fs::copy_options::recursive);
        Driver user;
        user.open(scratch / "run");
        user.waitForExactOverview();
        user.window.activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(&user.window));
        const auto press = [](Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
            QTest::keyClick(QApplication::focusWidget(), key, modifiers);
        };
        const auto tabTo = [&](const char* name) {
            for (int presses = 0; presses < 30 && !user.get<QWidget>(name).hasFocus(); ++presses)
                press(Qt::Key_Tab);
            return user.get<QWidget>(name).hasFocus();
        };

        QTest::keyClick(&user.window, Qt::Key_1, Qt::ControlModifier);
        QVERIFY(tabTo("grid"));
        for (const auto& [key, presses] : {std::pair(Qt::Key_Up, 2), std::pair(Qt::Key_Right, 6)}) {
            for (int i = 0; i < presses; ++i) press(key);
        }
        press(Qt::Key_Return);
        QCOMPARE(user.textOf("tensorName"), "model.layers.6.mlp.down_proj.weight");
        QVERIFY(tabTo("heatMap"));
        press(Qt::Key_Plus);
        QCOMPARE(user.get<ui::HeatMap>("heatMap").xAxis->range().size(), 48);

        press(Qt::Key_E, Qt::ControlModifier);
        user.waitForPreview();
        QTest::keyClick(&user.get<QWidget>("destination"), Qt::Key_Return);
        VERIFY_SAYS(user.outcomeOfExport(), "Exported", "export-checkpoint-12");
    }

    void anEmptyCheckBoxShowsInTheDark() {
        ui::applyTheme(ui::Theme::Dark);
        QCheckBox box;
        const QImage image = box.grab().toImage();
        ui::applyTheme(ui::Theme::Light);
        int lightest = 0;
        for (int x = 0; x < image.width(); ++x)
            lightest = std::max(lightest, qGray(image.pixel(x, image.height() / 2)));
        QVERIFY(lightest > 120);
    }

    void helpOpensTheManual() {
        Driver user;
        user.get<QAction>("showManual").trigger();
        auto& manual = user.get<QTextBrowser>("manual");
        QVERIFY(manual.isVisible() && manual.toPlainText().contains("Overview"));
        manual.setSource(QUrl("command-line.md"));
        QVERIFY(manual.toPlainText().contains("stats PATH"));
    }
};

const bool kFinishTest = addSuite<FinishTest>(__FILE__);

}  // namespace lens::testing

#include "finish_test.moc"
