#include "tests/support/torch_save.h"
#include "tests/ui/driver.h"
#include "ui/shards/shard_chart.h"

namespace lens::testing {

/// The pages and the dialog, on what PyTorch's ranks saved.
class TorchExportTest : public QObject {
    Q_OBJECT

private slots:
    void eachPageShowsAVerlRun() {
        const TorchSave save("verl-w3");
        Driver user;
        user.open(save.root());
        VERIFY_SAYS(user.textOf("summary"), "PyTorch rank files", "3 ranks (3 fsdp)", "step 10");
        user.waitForExactOverview();

        user.showPage("Shards");
        QTRY_COMPARE(user.get<ui::ShardChart>("shardChart").picture().bars.size(), 3U);
        VERIFY_SAYS(user.textOf("shardSummary"), "split by rows");
        user.showPage("Shared weights");
        QTRY_COMPARE(user.rowsOf("pairs", 4),
                     "model.embed_tokens.weight|lm_head.weight|declared tie|stored once\n");
        user.waitForExactRun("Steps");
        VERIFY_SAYS(user.rowsOf("stepTable"), "global_step_9", "global_step_10");
        user.showPage("Config");
        QTRY_VERIFY(!user.rowsOf("config").empty());
        QVERIFY(user.rowsOf("config").find("DeepSpeed") == std::string::npos);
    }

    void anEqualHeadIsLeftOutOfTheExport() {
        const TorchSave save("llama-w2-trainer");
        Driver user;
        user.open(save.root());
        user.beginExport(save.out());
        VERIFY_SAYS(user.textOf("purpose"), "LlamaForCausalLM");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported 20 tensors as fp32");
        QVERIFY(opened(save.out())->tensors.find("lm_head.weight") == nullptr);
    }

    void aDriftIsShownAndBothAreExported() {
        const TorchSave save("llama-w3-drifted-threads");
        Driver user;
        user.open(save.path() / "__1_2.distcp");
        user.showPage("Shared weights");
        QTRY_VERIFY(user.textOf("verdict").starts_with("Drifted"));

        user.beginExport(save.out());
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported 21 tensors");
        VERIFY_NO_FAULT(faultAgainst(save.out(), save.truth()));
    }
};

const bool kTorchExportTest = addSuite<TorchExportTest>(__FILE__);

}  // namespace lens::testing

#include "torch_export_test.moc"
