#include "core/analysis/check.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class DamageTest : public QObject {
    Q_OBJECT

private slots:
    void aBadRankIsNamedWithWhatItCosts_data() {
        QTest::addColumn<QByteArray>("content");
        QTest::addColumn<QString>("cause");
        const auto bytesOf = [](const std::string& tag) {
            return QByteArray::fromStdString(readWholeFile(realCheckpoint(tag) / kRank1));
        };
        QTest::newRow("empty") << QByteArray() << "empty";
        QTest::newRow("truncated") << bytesOf("z3-bf16-w3/global_step2").left(5000) << "truncated";
        QTest::newRow("LFS") << QByteArray("version https://git-lfs.github.com/spec/v1\n") << "git lfs pull";
        QTest::newRow("zeros") << QByteArray(9000, '\0') << "never finished";
        QTest::newRow("other step") << bytesOf("z3-bf16-w3/global_step1") << "another step";
        QTest::newRow("other stage") << bytesOf("z2-bf16-w3/global_step2") << "another run";
        QTest::newRow("other model") << bytesOf("z3-bf16-w3-frozen/global_step2") << "another run";
    }
    void aBadRankIsNamedWithWhatItCosts() {
        QFETCH(QByteArray, content);
        QFETCH(QString, cause);
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        writeFile(root / "global_step2" / kRank1, content.toStdString());
        const CheckpointPtr checkpoint = opened(root);
        QCOMPARE(checkpoint->tensors.size(), 20U);
        QVERIFY(checkpoint->tensors.find("gain")->weights().firstLoss() ==
                nullptr);  // a scalar lies on rank 0
        VERIFY_SAYS(textOf(checkpoint->findings), "error", kRank1, cause.toStdString(), "embed.weight");
        VERIFY_SAYS(exportError(root, {scratch / "out"}), kRank1, cause.toStdString(), "embed.weight");
        exportNow(root, {.destination = scratch / "out", .names = {.include = {"gain"}}});
        QCOMPARE(opened(scratch / "out")->tensors.size(), 1U);
    }

    void aFindingCarriesItsRemedyAndNamesNoFlag() {
        const Scratch scratch;
        fs::remove(scratch.copyOf("z3-bf16-w3", "rank") / "global_step2" / kRank1);
        SyntheticRun{.groups = {{{"trained", {6}, noise(1)}}},
                     .frozen = {{"base", {8}, noise(2)}},
                     .frozenDType = DType::I8}
            .save(scratch / "codes");
        for (const auto& [folder, remedy] :
             {std::pair("rank", Remedy::AddFolder), std::pair("codes", Remedy::ExcludeFrozen)}) {
            const Finding worst = opened(scratch / folder)->findings.at(0);
            QVERIFY(worst.offers(remedy));
            QVERIFY(worst.message.find(" --") == std::string::npos);
        }
    }

    void aBareClauseIsCompletedWithTheCheckpoint() {
        const Scratch scratch;
        const Py shapes = Py::list({Py::dict({{"a", Py::size({-4})}})});
        SyntheticRun{.groups = {{{"a", {4}, noise(1)}}}, .clientState = {{"param_shapes", shapes}}}.save(
            scratch / "tag");
        const Finding refusal = refusalOf([&] { opened(scratch / "tag"); }).value();
        QCOMPARE(refusal.code, Code::DamagedFile);
        QCOMPARE(refusal.file, scratch / "tag");
        VERIFY_SAYS(refusal.message, "tag cannot be read: a tensor has the negative shape");
    }

    void aFileThatFailsDuringACheckIsOneFindingWithAllItsTensors() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"a", {4}, noise(1)}, {"b", {5}, noise(2)}, {"c", {6}, noise(3)}});
        const CheckpointPtr checkpoint = opened(scratch / "in.bin");
        fs::resize_file(scratch / "in.bin", 10);
        Job job;
        const Findings findings = check(*checkpoint, job);
        QCOMPARE(findings.size(), 1U);
        QCOMPARE(findings[0].code, Code::DamagedFile);
        QCOMPARE(separatedBy(findings[0].tensors, " "), "a b c");
    }

    void swappedRanksAreCaughtOnOpening() {
        const Scratch scratch;
        const fs::path tag = scratch.copyOf("z3-bf16-w3") / "global_step2";
        const fs::path rank2 = tag / "bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt";
        fs::rename(tag / kRank1, scratch / "aside");
        fs::rename(rank2, tag / kRank1);
        fs::rename(scratch / "aside", rank2);
        VERIFY_SAYS(exportError(tag, {scratch / "out"}), kRank1, "swapped");
    }

    void latestThatNamesNoFolderListsThoseThatExist() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        writeFile(root / "latest", "global_step9");
        VERIFY_SAYS(errorOf([&] { opened(root); }), "global_step9", "global_step1, global_step2");
    }

    void withoutOptimizerFilesTheCopyIsExported() {
        const Scratch scratch;
        const fs::path tag = scratch.copyOf("z2-bf16-w3") / "global_step2";
        fs::remove(tag / kRank1);
        VERIFY_SAYS(exportError(tag, {scratch / "out"}), "missing", "--state module");
        for (const std::string& name : listFolder(tag)) {
            if (name.ends_with("optim_states.pt")) fs::remove(tag / name);
        }
        VERIFY_SAYS(textOf(opened(tag)->findings), "warning 16-bit-only", "bf16");
        exportNow(tag, {.destination = scratch / "out", .dtype = DType::BF16});
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", tag / "../truth.safetensors", DType::BF16));
    }

    void placeholdersAreExplained() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        saveWeights(root / "pytorch_model.bin", {{"embed.weight", {0}, {}}, {"head.weight", {0}, {}}});
        VERIFY_SAYS(textOf(opened(root)->findings), "warning placeholders", "pytorch_model.bin");
        VERIFY_SAYS(exportError(root / "pytorch_model.bin", {scratch / "out"}), "placeholders",
                    "global_step");
    }

    void aMissingExpertStageOrLayerIsRefusedByName_data() {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("cause");
        QTest::newRow("moe-z2-bf16-w4-ep2") << "layer_0_expert_3_mp_rank_00_model_states.pt"
                                            << "layer_0_expert_3_";
        QTest::newRow("pipe-z1-bf16-w4-pp2") << "mp_rank_01_model_states.pt"
                                             << "Pipeline stage 1";
        QTest::newRow("pipe-z0-fp32-w2-pp2") << "layer_03-model_states.pt"
                                             << "no layer file holds";
        QTest::newRow("llama-z1-bf16-w4-tp2") << "mp_rank_01_model_states.pt"
                                              << "tensor-parallel rank 1";
    }
    void aMissingExpertStageOrLayerIsRefusedByName() {
        QFETCH(QString, file);
        QFETCH(QString, cause);
        const Scratch scratch;
        const fs::path root = scratch.copyOf(QTest::currentDataTag());
        fs::remove(root / "global_step2" / file.toStdString());
        QVERIFY(opened(root)->tensors.size() > 0);
        VERIFY_SAYS(exportError(root, {scratch / "out"}), cause.toStdString(), "missing");
    }

    void whatCannotBeRebuiltIsRefusedByName() {
        const Scratch scratch;
        SyntheticRun run{.groups = {{{"trained", {6}, noise(1)}}},
                         .frozen = {{"base", {8}, noise(2)}},
                         .frozenDType = DType::I8};
        run.save(scratch / "quantized");
        VERIFY_SAYS(exportError(scratch / "quantized", {scratch / "out"}), "quantized", "base",
                    "--exclude-frozen");
        exportNow(scratch / "quantized", {.destination = scratch / "out", .names = {.excludeFrozen = true}});
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"), run.groups[0]));

        run.clientState = {{"ds_autoep_layers", Py::list({Py::dict({{"module_path", "layers.0.mlp"}})})}};
        run.save(scratch / "autoep");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "autoep"); }), "AutoEP", "layers.0.mlp");
    }
};

const bool kDamageTest = addSuite<DamageTest>(__FILE__);

}  // namespace lens::testing

#include "damage_test.moc"
