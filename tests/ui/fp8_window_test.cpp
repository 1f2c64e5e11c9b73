#include <QComboBox>

#include "tests/ui/driver.h"

namespace lens::testing {

class Fp8WindowTest : public QObject {
    Q_OBJECT

    static constexpr const char* kQuery = "model.layers.0.self_attn.q_proj.weight";

private slots:
    void theDialogOffersFp8WithItsSizeAndExportsIt() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.beginExport(scratch / "out");
        user.chooseItem("dtype", "fp8-block");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "multiples of 128");

        user.chooseItem("dtype", "fp8,");
        user.waitForPreview();
        VERIFY_SAYS(user.get<QComboBox>("dtype").currentText().toStdString(), "for serving", " KB");
        VERIFY_SAYS(user.textOf("planNotice"), "14 linear layers", "Rounding error");
        VERIFY_SAYS(user.textOf("command"), "--dtype fp8 ", "--model-folder");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "as fp8");
        QCOMPARE(opened(scratch / "out")->sourceOf({kQuery})->dtype(), DType::F8E4M3);
    }

    void theOverviewIsColouredByTheRoundingError() {
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.waitForExactOverview();
        user.clickInOverview(kQuery);
        user.chooseItem("measure", "Rounding error");
        user.waitForText("underGrid", "Rounding 0.1");
        user.chooseItem("roundedTo", "in fp8");
        user.waitForText("underGrid", "Rounding 2.");
        user.waitForText("basis", "Exact");
        user.clickInOverview("model.embed_tokens.weight");
        VERIFY_SAYS(user.textOf("underGrid"), "Rounding 0.1");

        user.chooseItem("roundedTo", "in fp8-block");
        user.waitForText("noRounding", "multiples of 128");
        Driver::waitUntil([&] { return user.textOf("underGrid").find("Rounding") == std::string::npos; },
                          "the earlier colours to go");
    }

    void theTensorPageShowsTheRoundedTensorAndItsDifference() {
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.chooseTensor(kQuery);
        user.showPage("Tensor");
        const auto norm = [&user] {
            user.waitForText("statisticsStatus", "Exact");
            return QString::fromStdString(user.textOf("Norm")).toDouble();
        };
        const double saved = norm();
        user.chooseItem("rounding", "As exported in fp8");
        const double rounded = norm();
        QVERIFY(rounded != saved && std::abs(rounded / saved - 1) < 0.01);
        QVERIFY(!user.get<QPushButton>("copyTensorAsPython").isEnabled());
        user.click("roundingDifference");
        QVERIFY(std::abs(norm() / saved - 0.026) < 0.004);

        user.chooseItem("rounding", "As exported in fp8-block");
        user.waitForText("statisticsStatus", "Cannot be quantized");
    }
};

const bool kFp8WindowTest = addSuite<Fp8WindowTest>(__FILE__);

}  // namespace lens::testing

#include "fp8_window_test.moc"
