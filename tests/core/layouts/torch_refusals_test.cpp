#include <random>

#include "core/base/text.h"
#include "core/io/text_file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/torch_save.h"

namespace lens::testing {

/// Saves of PyTorch's ranks that are incomplete, mixed, or of a kind that cannot be rebuilt.
class TorchRefusalsTest : public QObject {
    Q_OBJECT

    static void removeShards(const TorchSave& save, int number) {
        for (const int part : {1, 2})
            QVERIFY(fs::remove(save.path() /
                               fmt::format("shard-{:05}-model-{:05}-of-00002.safetensors", number, part)));
    }

private slots:
    void withoutMetadataNothingCanBeRead() {
        const TorchSave save("w4");
        fs::remove(save.path() / ".metadata");
        for (const fs::path& path : {save.root(), save.path(), save.path() / "__0_0.distcp"})
            VERIFY_SAYS(exportError(path, {save.out()}), ".metadata is missing", "hidden file", "copy it");
    }

    void aMissingDataFileCostsTheTensorsInIt() {
        const TorchSave save("w4");
        fs::remove(save.path() / "__3_0.distcp");
        const CheckpointPtr checkpoint = opened(save.path());
        QCOMPARE(checkpoint->tensors.size(), opened(save.truth())->tensors.size());
        VERIFY_SAYS(textOf(checkpoint->findings), "error missing-rank", "__3_0.distcp is missing", "Copy it",
                    "embed.weight");
        VERIFY_SAYS(save.refusal({.allowDamage = true}), "__3_0.distcp");
    }

    void aLostOptimizerCostsOnlyTheMoments() {
        const TorchSave save("llama-w2-trainer");
        for (const char* name : {"__1_0.distcp", ".metadata"}) {
            fs::remove(save.path() / "optimizer_0" / name);
            VERIFY_SAYS(textOf(opened(save.path())->findings), name, "No weights are lost");
            VERIFY_NO_FAULT(save.faultOfExport());
        }
    }

    void anOptimizerAloneIsNoModel() {
        const TorchSave save("llama-w2-trainer");
        fs::remove_all(save.path() / "pytorch_model_fsdp_0");
        VERIFY_SAYS(exportError(save.path() / "optimizer_0", {save.out()}),
                    "an optimizer's state, but no model");
    }

    void aRanksOwnMetadataIsMissedToo() {
        const TorchSave save("made-each-rank");
        fs::remove(save.path() / "__3.metadata");
        VERIFY_SAYS(save.refusal(), "__3.metadata is missing");
    }

    void aMissingRankFileCostsNothingIfAReplicaHasItsPieces() {
        const TorchSave save("t2.10-verl-w4-hsdp");
        fs::remove(save.path() / "model_world_size_4_rank_1.pt");
        VERIFY_SAYS(textOf(opened(save.path())->findings), "warning missing-rank", "rank_1.pt is missing");
        VERIFY_NO_FAULT(save.faultOfExport());
        fs::remove(save.path() / "model_world_size_4_rank_3.pt");
        VERIFY_SAYS(save.refusal(), "rank_1.pt", "rank_3.pt", "4 ranks", "Copy them");
    }

    void aWeightThatEachRankHasItsOwnOfIsRefusedButABufferOnlyWarns() {
        const TorchSave save("made-unequal");
        VERIFY_SAYS(save.refusal(), "cut_by_hand.weight differs", "rank_0.pt", "rank_3.pt");
        const ExportResult result =
            exportNow(save.path(), {.destination = save.out(), .names = {.exclude = {"cut_by_hand.weight"}}});
        VERIFY_SAYS(textOf(result.findings), "warning drifted-tie", "queue", "first rank's");
        QCOMPARE(valuesOf(opened(save.out())->tensors.find("queue")->weights()), std::vector<double>(6, 0));
    }

    void aMissingMiddleShardLeavesAHole() {
        const TorchSave save("llama-w3-hf-shards");
        removeShards(save, 2);
        VERIFY_SAYS(save.refusal(), "shard-00002-model-00001-of-00002.safetensors", "missing");
    }

    void aMissingLastShardIsCaughtByTheConfigOrSaidToBeUnprovable() {
        const TorchSave save("llama-w3-hf-shards");
        QVERIFY(!holds(opened(save.path())->findings, Code::UnprovenShapes));
        removeShards(save, 3);
        VERIFY_SAYS(save.refusal(), "config.json sets", "shard-00003-model-00001-of-00002.safetensors");

        fs::remove(save.root() / "config.json");
        VERIFY_SAYS(textOf(opened(save.path())->findings), "warning unproven-shapes", "shard-00003");
        VERIFY_SAYS(describeProofs(exportNow(save.path(), {save.out()}).proofs), "that no shard is missing");
    }

    void aNodeOfReplicasIsMissedThoughItLeavesNoHole() {
        for (const int first : {1, 3}) {
            const TorchSave save("made-hsdp-shards");
            const auto nameOfShard = [](int number) {
                return fmt::format("shard-{:05}-model-00001-of-00001.safetensors", number);
            };
            for (const int number : {first, first + 1})
                QVERIFY(fs::remove(save.path() / nameOfShard(number)));
            VERIFY_SAYS(save.refusal(), nameOfShard(first));
        }
    }

    void aLayerThatLacksATensorOfItsPeersIsMissed() {
        const TorchSave save("made-hsdp-shards");
        for (const fs::path& file : fs::directory_iterator(save.path()))
            writeFile(file, replaceAll(readWholeFile(file), "layers.1.self_attn.k_proj",
                                       "unused_tensor.of_no_layer"));
        VERIFY_SAYS(save.refusal(), "there is no model.layers.1.self_attn.k_proj.weight");
    }

    void aLastPipelineStageIsMissedByTheConfig() {
        const TorchSave save("made-stages");
        for (const char* name : {"__3.metadata", "__3_0.distcp"}) fs::remove(save.path() / name);
        VERIFY_SAYS(save.refusal(), "LlamaForCausalLM, but there is no", "__3.metadata");
        for (const char* name : {"__2.metadata", "__2_0.distcp"}) fs::remove(save.path() / name);
        VERIFY_SAYS(save.refusal(), "num_hidden_layers to 2, but there are 1", "__2.metadata");
    }

    void aRenamedShardIsNotPassedOffAsTheModel() {
        for (const char* rank : {"1", "2"}) {
            const TorchSave save("llama-w3-hf-shards");
            const fs::path alone = save.root() / "model.safetensors";
            fs::copy(save.path() / fmt::format("shard-0000{}-model-00001-of-00002.safetensors", rank), alone);
            VERIFY_SAYS(exportError(alone, {save.out()}), "one rank's share");
        }
    }

    void aDataFileOfAnotherStepIsOutvotedByAdamsCounts() {
        const TorchSave save("made-run-ema");
        fs::copy(save.root() / "step-1/__2_0.distcp", save.path(), fs::copy_options::overwrite_existing);
        VERIFY_SAYS(save.refusal(), "__2_0.distcp", "optimizer step 1");
    }

    void fewerGradientsOnOneRankOnlyWarn() {
        const TorchSave save("made-experts");
        VERIFY_SAYS(textOf(opened(save.path())->findings), "warning other-step", "__2_0.distcp",
                    "fewer gradients");
        VERIFY_NO_FAULT(save.faultOfExport());
    }

    void aRankThatDidNotFinishIsToldByItsScheduler() {
        const TorchSave save("verl-w3");
        const char* name = "extra_state_world_size_3_rank_1.pt";
        fs::remove(save.path() / name);
        Py::dict({{"lr_scheduler", Py::dict({{"last_epoch", 9}})}}).save(save.path() / name);
        VERIFY_SAYS(save.refusal(), name, "another step", "step 9");
    }

    void whatNoFileRecordsIsSaidToBeUnprovable() {
        const TorchSave save("w4-tp2");
        VERIFY_SAYS(describeProofs(exportNow(save.path(), {save.out()}).proofs), "the inputs' checksums",
                    "not provable", "that all the ranks' files are of one save");
    }

    void twoSavesInOneFolderAreRefusedUnlessAFileTellsWhichIsLater() {
        const TorchSave save("verl-w3");
        const TorchSave other("t2.3-verl-v1-w2");
        for (const char* name : {"model_world_size_2_rank_0.pt", "model_world_size_2_rank_1.pt"})
            fs::copy(other.path() / name, save.path());
        VERIFY_NO_FAULT(save.faultOfExport());
        fs::remove(save.path() / "fsdp_config.json");
        VERIFY_SAYS(save.refusal(), "of 2 ranks and of 3");
        fs::copy(TorchSave("w4").path(), save.path());
        VERIFY_SAYS(save.refusal(), "two kinds of save");
    }

    void megatronIsRefusedByName() {
        const TorchSave save("w4");
        writeFile(save.path() / "metadata.json", R"({"sharded_backend": "torch_dist"})");
        VERIFY_SAYS(save.refusal(), "Megatron-Core's torch_dist");
    }

    void aPlacementThatCannotBeRebuiltIsRefusedByName() {
        VERIFY_SAYS(TorchSave("made-partial").refusal(), "summed.weight", "Partial");
    }

    void aPathInTheMetadataCannotLeaveTheFolder() {
        for (const char* outside : {"../_0.distcp", "/tmp/.distcp"}) {
            const TorchSave save("w4");
            fs::copy(save.path() / "__0_0.distcp", save.root() / "_0.distcp");
            replaceInFile(save.path() / ".metadata", "__0_0.distcp", outside);
            VERIFY_SAYS(save.refusal(), ".metadata", outside, "not a plain name");
        }
    }

    /// The fuzz target on a few seeded mutations: an Error is fine, and anything else fails the test.
    void mutatedMetadataIsReadOrRefused() {
        const TorchSave save("made-one-rank");
        const std::string whole = readWholeFile(save.path() / ".metadata");
        const std::string data = "@@@@" + readWholeFile(save.path() / "__0_0.distcp");
        QVERIFY(feedReader("metadata", whole + data));
        std::mt19937 random(8);
        int refused = 0;
        for (int round = 0; round < 300; ++round) {
            std::string mutated = whole;
            mutated[random() % mutated.size()] = static_cast<char>(random());
            refused += feedReader("metadata", mutated + data) ? 0 : 1;
        }
        QVERIFY(refused > 0 && refused < 300);
    }

    void everyTruncationOfTheMetadataIsRefused() {
        const TorchSave save("t2.3-v1-w2");
        const std::string whole = readWholeFile(save.path() / ".metadata");
        for (size_t length = 0; length < whole.size(); length += 13) {
            writeFile(save.path() / ".metadata", whole.substr(0, length));
            VERIFY_SAYS(errorOf([&] { opened(save.path()); }), ".metadata");
        }
    }
};

const bool kTorchRefusalsTest = addSuite<TorchRefusalsTest>(__FILE__);

}  // namespace lens::testing

#include "torch_refusals_test.moc"
