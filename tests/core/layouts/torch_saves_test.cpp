#include <set>

#include "core/analysis/check.h"
#include "core/analysis/shard_map.h"
#include "core/io/folder.h"
#include "core/transform/model_choice.h"
#include "tests/support/runs.h"
#include "tests/support/torch_save.h"

namespace lens::testing {

/// What PyTorch's ranks saved, against what the live model held.
class TorchSavesTest : public QObject {
    Q_OBJECT

    static void addRows(const char* requiredFile = "truth.json") {
        QTest::addColumn<int>("unused");
        for (const std::string& name : TorchSave::names()) {
            if (isFile(testData("fsdp") / name / requiredFile)) QTest::newRow(name.c_str()) << 0;
        }
    }

    static std::string modelsAt(const fs::path& path) {
        std::vector<std::string> names;
        for (const ModelInfo& model : modelsIn(*opened(path))) names.push_back(model.name);
        return separatedBy(names, " ");
    }

private slots:
    void exportsExactly_data() { addRows(); }
    void exportsExactly() {
        const TorchSave save(QTest::currentDataTag());
        VERIFY_NO_FAULT(save.faultOfExport({.format = "bin", .verify = true}));
        VERIFY_NO_FAULT(save.faultOfExport({.dtype = DType::BF16, .maxShardBytes = 2000}));
    }

    void nothingUntrueIsSaid_data() { addRows(); }
    void nothingUntrueIsSaid() {
        const TorchSave save(QTest::currentDataTag());
        const CheckpointPtr checkpoint = opened(save.path());
        QVERIFY(!checkpoint->facts.zeroStage);
        QCOMPARE(checkpoint->facts.grid.worldSize(), save.facts()["world_size"].get<int>());
        QCOMPARE(checkpoint->facts.isWorldSizeRecorded, checkpoint->files.front().path.extension() == ".pt");
        for (const Tensor& tensor : checkpoint->tensors) {
            const auto isIn = [&](const char* list) {
                return std::ranges::count(member(save.facts(), list), Json(tensor.name)) > 0;
            };
            QVERIFY2(tensor.kind != TensorKind::Frozen || isIn("frozen"), tensor.name.c_str());
            QVERIFY2(tensor.kind != TensorKind::Buffer || isIn("buffers"), tensor.name.c_str());
            QVERIFY2(tensor.group < 0 || !(isIn("frozen") || isIn("buffers")), tensor.name.c_str());
            if (tensor.isAlias()) QCOMPARE(tensor.owner, save.facts()["ties"].value(tensor.name, ""));
        }
    }

    void passesTheCheckUnlessItsTieDrifted_data() { addRows(); }
    void passesTheCheckUnlessItsTieDrifted() {
        const std::string name = QTest::currentDataTag();
        const TorchSave save(name);
        Job job;
        const Findings findings = check(*opened(save.path()), job);
        const bool hasDrifted = name.find("drifted") != std::string::npos;
        QVERIFY2(countOf(findings, Severity::Error) == (hasDrifted ? 1 : 0), textOf(findings).c_str());
        QCOMPARE(holds(findings, Code::DriftedTie), hasDrifted);
    }

    void anyOfItsFilesAndFoldersOpensIt_data() { addRows(); }
    void anyOfItsFilesAndFoldersOpensIt() {
        const TorchSave save(QTest::currentDataTag());
        const CheckpointPtr checkpoint = opened(save.path());
        std::set<fs::path> paths{save.root()};
        for (const CheckpointFile& file : checkpoint->files)
            paths.insert({file.path, file.path.parent_path()});
        for (const fs::path& path : paths) QCOMPARE(opened(path)->location.path, checkpoint->location.path);
    }

    void hasAdamsMoments_data() { addRows("truth-moments.safetensors"); }
    void hasAdamsMoments() {
        const TorchSave save(QTest::currentDataTag());
        VERIFY_NO_FAULT(faultInMoments(*opened(save.path()), save.truth("truth-moments")));
    }

    /// These runs decay their matrices, and nothing else.
    void groupsHaveTheirSettingsHoweverTheyAreNested() {
        for (const char* name : {"w4", "w4-hsdp-app", "titan-w2", "lightning-w2", "llama-w2-trainer"}) {
            const TorchSave save(name);
            const CheckpointPtr checkpoint = opened(save.path());
            QCOMPARE(checkpoint->groups.size(), 2U);
            QCOMPARE(checkpoint->facts.step, 2);
            for (const Tensor& tensor : checkpoint->tensors) {
                if (tensor.group < 0) continue;
                QCOMPARE(checkpoint->groups[tensor.group].weightDecay,
                         tensor.weights().shape().size() > 1 ? 0.1 : 0.0);
            }
        }
    }

    void aFrozenBlockIsFoundButNotATiesSecondName() {
        const TorchSave save("w4-hsdp-app");
        const CheckpointPtr checkpoint = opened(save.path());
        for (const Json& name : save.facts()["frozen"])
            QCOMPARE(checkpoint->tensors.find(name.get<std::string>())->kind, TensorKind::Frozen);
        QCOMPARE(checkpoint->tensors.find("head.weight")->kind, TensorKind::Parameter);
    }

    void onlyRankFilesRecordTheirMesh() {
        const RunFacts ofRanks = opened(TorchSave("t2.14-ranks-w4-tp2").path())->facts;
        QCOMPARE(ofRanks.ranks(), "4 ranks");
        QCOMPARE(ofRanks.mesh, "2 fsdp × 2 tp");
        const RunFacts ofMetadata = opened(TorchSave("w4-tp2").path())->facts;
        QCOMPARE(ofMetadata.ranks(), "at least 4 ranks");
        QCOMPARE(ofMetadata.mesh, "");
    }

    void theMapOfShardsHasEveryElementOnce() {
        const TorchSave save("w4-tp2");
        const std::vector<ShardBar> bars = mapShards(*opened(save.path()), {}, Job());
        QCOMPARE(bars.size(), 4U);
        int64_t elements = 0;
        std::set<Split> splits;
        for (const ShardBar& bar : bars) {
            elements += bar.elements();
            for (const ShardBar::Segment& segment : bar.segments) splits.insert(segment.split);
        }
        const CheckpointPtr truth = opened(save.truth());
        for (const Tensor& tensor : truth->tensors) elements -= tensor.weights().count();
        QCOMPARE(elements, 0);
        QVERIFY(splits == std::set({Split::Whole, Split::Rows, Split::Columns}));
    }

    void aRunHasSteps() {
        const TorchSave verl("verl-w3");
        QCOMPARE(namesIn(listedRun(verl.root()).steps), "global_step_9 global_step_10");
        const History history = historyOf(verl.path());
        QVERIFY(history.isExact() && history.mostChanged(1, {0, 1, 2}).has_value());
        QVERIFY(!history.steps[0]->canResume && history.steps[1]->canResume);

        const TorchSave plain("made-run-ema");
        QCOMPARE(namesIn(listedRun(plain.path()).steps), "step-1 step-2");
        VERIFY_SAYS(historyOf(plain.root()).steps[0]->otherWeights, "ema");
    }

    void verlsPointerNamesTheStep() {
        const TorchSave save("verl-w3");
        writeFile(save.root() / "latest_checkpointed_iteration.txt", "9\r\n");
        QCOMPARE(opened(save.root())->facts.step, 9);
        QCOMPARE(opened(save.root(), {.tag = "global_step_10"})->facts.step, 10);
    }

    void anAverageBesideTheModelIsNamedAndCanBeChosen() {
        const TorchSave save("made-run-ema");
        QCOMPARE(modelsAt(save.path()), "model ema");
        VERIFY_SAYS(textOf(opened(save.path())->findings), "other-models", "ema", "--model");
        VERIFY_NO_FAULT(save.faultOfExport({.model = "model"}));
        VERIFY_NO_FAULT(save.faultOfExport({.model = "ema"}, "truth-ema"));
    }

    void aCriticBesideTheActorIsNamedAndCanBeChosen() {
        const TorchSave save("verl-w3");
        const fs::path step = save.path().parent_path();
        fs::rename(step / "actor", step / "critic");
        fs::copy(save.root() / "global_step_9/actor", step / "actor", fs::copy_options::recursive);
        QCOMPARE(modelsAt(step), "actor critic");
        VERIFY_SAYS(textOf(opened(step)->findings), "other-models", "critic");
        VERIFY_SAYS(save.faultOfExport(), "wrong values");
        VERIFY_NO_FAULT(save.faultOfExport({.model = "critic"}));
    }

    void aLoraRunGivesItsAdapterAndItsMerge() {
        const TorchSave save("llama-w3-lora");
        VERIFY_NO_FAULT(save.faultOfExport({.lora = LoraMode::Adapter}, "truth-adapter"));
        const Scratch scratch;
        exportNow(save.path(), {.destination = scratch / "out", .lora = LoraMode::Merge});
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", save.truth("truth-merged"), DType::F32, 1e-6));
    }

    void ranksMayLieOnSeveralNodes() {
        const TorchSave save("w4");
        const Scratch node;
        fs::create_directory(node / "checkpoint");
        for (const char* name : {"__2_0.distcp", "__3_0.distcp"})
            fs::rename(save.path() / name, node / "checkpoint" / name);
        Job job;
        const CheckpointPtr whole = opened(save.path(), {.alsoFolders = {node / "checkpoint"}});
        runExport(planExport(whole, {.destination = save.out(), .sync = false}, job), job);
        VERIFY_NO_FAULT(faultAgainst(save.out(), save.truth()));
    }

    void wholeWeightsBesideTheShardsAreOpenedWithANote() {
        const TorchSave save("w4");
        fs::copy(save.truth(), save.path() / "model.safetensors");
        const CheckpointPtr checkpoint = opened(save.path());
        QCOMPARE(checkpoint->facts.layout, "safetensors");
        VERIFY_SAYS(textOf(checkpoint->findings), "also the ranks' shards", ".metadata");
    }
};

const bool kTorchSavesTest = addSuite<TorchSavesTest>(__FILE__);

}  // namespace lens::testing

#include "torch_saves_test.moc"
