#include "tests/support/helpers.h"

namespace lens::testing {

class TwoSpellingsTest : public QObject {
    Q_OBJECT

    /// A run of these parameters, whose `state_dict()` gave `module`.
    static CheckpointPtr runWith(const Scratch& scratch, const Parameters& trained, const Parameters& module,
                                 const Parameters& frozen = {}) {
        Py::Dict saved;
        for (const auto& [name, shape, values] : module)
            saved.emplace_back(name, Py::tensor(shape, values, DType::BF16));
        SyntheticRun{
            .stage = 2, .groups = {trained}, .frozen = frozen, .clientState = {{"module", Py::dict(saved)}}}
            .save(scratch / "step");
        return opened(scratch / "step");
    }

    static Parameter layer(const std::string& name, int seed) { return {name, {4, 8}, noise(seed)}; }

private slots:
    void aValueHeadsModelIsWrittenOnceFromItsMasters() {
        for (const char* name : {"value-head-z2", "value-head-z3"}) {
            const Scratch scratch;
            const fs::path run = testData("frameworks") / name;
            exportNow(run / "output", {.destination = scratch / "out.bin", .verify = true});
            VERIFY_NO_FAULT(faultAgainst(scratch / "out.bin", run / "truth.safetensors"));
            VERIFY_SAYS(textOf(opened(run / "output")->findings), "note two-spellings", "pretrained_model.");
        }
    }

    void aStateDictMayAddAPrefix() {
        const Scratch scratch;
        const Parameters trained{layer("up.weight", 1), layer("down.weight", 2)};
        VERIFY_NO_FAULT(faultAgainst(
            *runWith(scratch, trained, {layer("net.up.weight", 1), layer("net.down.weight", 2)}), trained));
    }

    void valuesTellAPolicyFromItsTwin() {
        const Scratch scratch;
        const Parameters trained{layer("critic.up.weight", 1), layer("policy.up.weight", 2)};
        const CheckpointPtr run = runWith(scratch, trained, {layer("up.weight", 2)});
        VERIFY_NO_FAULT(faultAgainst(*run, trained));
        QVERIFY(run->tensors.find("policy.up.weight")->hasSeparateModuleCopy());
        QVERIFY(!run->tensors.find("critic.up.weight")->hasSeparateModuleCopy());
    }

    void unrelatedNamesArePairedByValues() {
        const Scratch scratch;
        const Parameters trained{layer("encoder.kernel", 1), layer("decoder.kernel", 2)};
        VERIFY_NO_FAULT(faultAgainst(*runWith(scratch, trained, {layer("w2", 2), layer("w1", 1)}), trained));
    }

    void aTensorOfOtherValuesIsNotMistakenForAMastersCopy() {
        const Scratch scratch;
        const CheckpointPtr run = runWith(scratch, {layer("net.up.weight", 1)}, {layer("ema.up.weight", 2)});
        QCOMPARE(run->tensors.size(), 2U);
        QVERIFY(!holds(run->findings, Code::TwoSpellings));
    }

    void frozenWeightsThatTheStateDictOmitsAreStillFound() {
        const Scratch scratch;
        const Parameter head = layer("head.weight", 1);
        const Parameter body{"body.weight", {2}, [](int64_t index) { return index == 0 ? 0.5F : 3.0F; }};
        VERIFY_NO_FAULT(faultAgainst(*runWith(scratch, {head}, {head}, {body}), {head, body}));
    }
};

const bool kTwoSpellingsTest = addSuite<TwoSpellingsTest>(__FILE__);

}  // namespace lens::testing

#include "two_spellings_test.moc"
