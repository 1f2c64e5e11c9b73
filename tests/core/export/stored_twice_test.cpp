#include "core/analysis/shared_weights.h"
#include "tests/support/torch_save.h"

namespace lens::testing {

/// A tie whose two names were each saved in full.
class StoredTwiceTest : public QObject {
    Q_OBJECT

    static bool exportHas(const TorchSave& save, ExportOptions options, const std::string& name) {
        options.destination = save.out();
        options.overwrite = true;
        exportNow(save.path(), options);
        return opened(save.out())->tensors.find(name) != nullptr;
    }

    static bool tieInExport(const TorchSave& save) {
        return readJsonFile(save.out() / "config.json")["tie_word_embeddings"].get<bool>();
    }

    static SharedPair firstPairOf(const TorchSave& save) {
        Job job;
        return surveyPairs(*opened(save.path()), job).pairs.at(0);
    }

private slots:
    void anEqualHeadThatTheConfigTiesIsDropped() {
        for (const char* name : {"llama-w2-trainer", "llama-w3-hf-shards", "verl-w3"}) {
            const TorchSave save(name);
            QVERIFY(!exportHas(save, {.modelFolder = true}, "lm_head.weight"));
            QCOMPARE(tieInExport(save), true);
            QVERIFY(!exportHas(save, {.ties = TiePolicy::Drop}, "lm_head.weight"));
            QVERIFY(exportHas(save, {.ties = TiePolicy::Copy, .modelFolder = true}, "lm_head.weight"));
            QVERIFY(!firstPairOf(save).hasConflict);
        }
    }

    void aHeadThatDriftedIsKeptAndTheConfigUntied() {
        const TorchSave save("llama-w3-drifted-threads");
        VERIFY_SAYS(textOf(opened(save.path())->findings), "warning tie-conflict", "keeps both");
        QCOMPARE(firstPairOf(save).verdict->kind, Verdict::Kind::Different);
        VERIFY_NO_FAULT(save.faultOfExport({.ties = TiePolicy::Drop}));
        VERIFY_NO_FAULT(save.faultOfExport({.modelFolder = true}));
        QCOMPARE(tieInExport(save), false);
    }

    void anEqualHeadThatTheConfigDoesNotTieIsKept() {
        const TorchSave save("llama-w2-trainer");
        replaceInFile(save.root() / "config.json", R"("tie_word_embeddings": true)",
                      R"("tie_word_embeddings": false)");
        VERIFY_NO_FAULT(save.faultOfExport({.ties = TiePolicy::Drop}));
        VERIFY_NO_FAULT(save.faultOfExport({.modelFolder = true}));
        QCOMPARE(tieInExport(save), false);
    }

    void equalValuesAloneProveNoTie() {
        for (const char* name : {"w4-tp2", "w4"})
            VERIFY_NO_FAULT(TorchSave(name).faultOfExport({.ties = TiePolicy::Drop}));
    }
};

const bool kStoredTwiceTest = addSuite<StoredTwiceTest>(__FILE__);

}  // namespace lens::testing

#include "stored_twice_test.moc"
