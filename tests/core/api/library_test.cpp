// Before Qt, whose `slots` macro breaks libtorch's headers.
#include <shardlens/shardlens.h>

#include "tests/support/helpers.h"

namespace lens::testing {

class LibraryTest : public QObject {
    Q_OBJECT

    using State = shardlens::State;

    static std::string codeOf(const std::function<void()>& action) {
        try {
            action();
        } catch (const shardlens::Failure& failure) {
            return failure.finding().code;
        }
        return "nothing was thrown";
    }

    const fs::path run_ = realCheckpoint("z3-bf16-w3");

private slots:
    void listsTheTensors() {
        const shardlens::Checkpoint checkpoint(run_);
        QCOMPARE(checkpoint.stage(), 3);
        QCOMPARE(checkpoint.worldSize(), 3);
        const shardlens::TensorInfo head = checkpoint.tensors().back();
        QCOMPARE(head.name + " = " + head.tiedTo, "head.weight = embed.weight");
        QVERIFY(head.shape == Shape({53, 13}) && head.dtype == at::kFloat);
    }

    void readsInAnyDTypeWithTiesShared() {
        const auto tensors = shardlens::Checkpoint(run_).readAll(at::kBFloat16);
        const auto truths = shardlens::Checkpoint(run_ / "truth.safetensors").readAll();
        QCOMPARE(tensors.size(), truths.size());
        for (const auto& [name, truth] : truths)
            QVERIFY2(tensors.at(name).equal(truth.is_floating_point() ? truth.to(at::kBFloat16) : truth),
                     name.c_str());
        QVERIFY(tensors.at("head.weight").is_same(tensors.at("embed.weight")));
        QVERIFY(shardlens::Checkpoint(run_).read("head.weight").equal(truths.at("head.weight")));
    }

    void exportsAndCancels() {
        const Scratch scratch;
        const shardlens::Checkpoint checkpoint(run_);
        QVERIFY_THROWS_EXCEPTION(
            shardlens::Error,
            checkpoint.exportTo(scratch / "out", {.progress = [](int64_t, int64_t) { return false; }}));
        QVERIFY(!fs::exists(scratch / "out"));
        QVERIFY(checkpoint.exportTo(scratch / "out", {.dtype = at::kHalf}) ==
                std::vector{scratch / "out/model.safetensors"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", run_ / "truth.safetensors", DType::F16));
    }

    void readsRangesOfAnyState() {
        const shardlens::Checkpoint checkpoint(run_);
        const at::Tensor truth = shardlens::Checkpoint(run_ / "truth.safetensors").read("embed.weight");
        QVERIFY(checkpoint.readPart("head.weight", {{5, 4}}).equal(truth.slice(0, 5, 9)));
        QVERIFY(checkpoint.readPart("embed.weight", {{1, 3, 20}, {2, 5}}, {.dtype = at::kHalf})
                    .equal(truth.slice(0, 1, 42, 20).slice(1, 2, 7).to(at::kHalf)));
        QVERIFY(codeOf([&] { checkpoint.readPart("embed.weight", {{50, 4}}); }) == "bad-usage");
        QVERIFY(codeOf([&] { checkpoint.readPart("mask", {}, {.state = State::ExpAvg}); }) == "not-found");

        QVERIFY(checkpoint.statesOf("head.weight") ==
                std::vector({State::Weights, State::ExpAvg, State::ExpAvgSq}));
        const auto moments = checkpoint.readStateDict({.state = State::ExpAvg});
        const shardlens::Checkpoint truths(run_ / "truth-moments.safetensors");
        QVERIFY(!moments.contains("mask"));
        for (const std::string name : {"embed.weight", "gain", "blocks.0.down.bias"})
            QVERIFY2(moments.at(name).equal(truths.read(name + ":exp_avg")), name.c_str());
    }

    void exportsWhatWasChosen() {
        const Scratch scratch;
        const shardlens::ExportResult result = shardlens::Checkpoint(run_).exportChosen(
            scratch / "some",
            {.include = {"embed.*", "gain"}, .exclude = {"gain"}, .stripPrefixes = {"embed."}});
        VERIFY_SAYS(result.proofs, "the inputs' checksums");
        const auto written = shardlens::Checkpoint(result.files.at(0)).readAll();
        QCOMPARE(written.size(), 1U);
        QVERIFY(written.at("weight").equal(
            shardlens::Checkpoint(run_ / "truth.safetensors").read("embed.weight")));

        const fs::path lora = realCheckpoint("llama-z3-bf16-w2-lora");
        shardlens::Checkpoint(lora).exportChosen(scratch / "merged",
                                                 {.lora = shardlens::ExportChoices::Lora::Merge},
                                                 {.format = shardlens::ExportOptions::Format::Bin});
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "merged", lora / "truth-merged.safetensors", DType::F32, 1e-6));
    }

    void writesFp8AndUniversalCheckpoints() {
        const Scratch scratch;
        const shardlens::Checkpoint llama(realCheckpoint("llama-z3-bf16-w2"));
        llama.exportChosen(scratch / "fp8", {.fp8 = shardlens::ExportChoices::Fp8::PerChannel},
                           {.modelFolder = true});
        QCOMPARE(opened(scratch / "fp8")->sourceOf({"model.layers.0.mlp.up_proj.weight"})->dtype(),
                 DType::F8E4M3);
        llama.exportChosen(scratch / "universal", {.universal = true});
        QVERIFY(llama.diff(scratch / "universal/latest_universal").isEqual());
    }

    void checksAndCompares() {
        const Scratch scratch;
        const shardlens::Checkpoint checkpoint(run_);
        const auto errorsOf = [](const shardlens::Checkpoint& checked) {
            return std::ranges::count(checked.check(), shardlens::Finding::Severity::Error,
                                      &shardlens::Finding::severity);
        };
        QCOMPARE(errorsOf(checkpoint), 0);
        QVERIFY(checkpoint.diff(run_ / "truth.safetensors").isEqual());

        const fs::path file = checkpoint.exportTo(scratch / "out", {.dtype = at::kHalf}).at(0);
        const shardlens::Diff diff = checkpoint.diff(scratch / "out");
        QVERIFY(!diff.isEqual() && diff.differences.at(0).status == shardlens::Difference::Status::Rounded);
        flipBit(file, static_cast<int64_t>(fs::file_size(file)) - 1);
        const shardlens::Finding worst = shardlens::Checkpoint(scratch / "out").check().at(0);
        QVERIFY(worst.code == "checksum" && worst.file == file);
    }

    void anExportsWarningsAreKept() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"a", {2}, noise(1)}});
        writeFile(scratch / "config.json", "{}");
        writeFile(scratch / "out/model.safetensors", "earlier");
        const shardlens::Checkpoint checkpoint(scratch / "in.bin");
        QVERIFY(checkpoint.warnings().empty());
        checkpoint.exportTo(scratch / "out/pytorch_model.bin");
        checkpoint.exportTo(scratch / "folder", {.modelFolder = true, .excludeFrozen = true});
        QCOMPARE(checkpoint.warnings().size(), 2U);
        VERIFY_SAYS(checkpoint.warnings()[0], "pytorch_model.bin", "also holds model.safetensors");
        VERIFY_SAYS(checkpoint.warnings()[1], "may lack some of the model's tensors");
        QCOMPARE(std::ranges::count(checkpoint.findings(), "partial-model", &shardlens::Finding::code), 1);
    }

    void remediesAreWordedForThisInterface() {
        const Scratch scratch;
        writeFile(scratch / "out/model.safetensors", "earlier");
        try {
            shardlens::Checkpoint(run_).exportTo(scratch / "out");
            QFAIL("it replaced the earlier export");
        } catch (const shardlens::Error& error) {
            VERIFY_SAYS(error.what(), "ExportOptions::overwrite");
        }
    }

    void failuresOfOtherLibrariesAreTranslated() {
        const Scratch scratch;
        const shardlens::Checkpoint checkpoint(run_);
        const fs::path before = fs::current_path();
        fs::create_directory(scratch / "gone");
        fs::current_path(scratch / "gone");
        fs::remove(scratch / "gone");  // std::filesystem now throws for any relative path
        const auto comeBack = qScopeGuard([&] { fs::current_path(before); });
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, shardlens::Checkpoint("relative"));
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, checkpoint.exportTo("relative"));
    }

    void theCallersOwnExceptionComesOutAsItIs() {
        const Scratch scratch;
        const auto throwing = [](int64_t done, int64_t) {
            if (done > 0) throw std::domain_error("mine");
            return true;
        };
        QVERIFY_THROWS_EXCEPTION(
            std::domain_error, shardlens::Checkpoint(run_).exportTo(scratch / "out", {.progress = throwing}));
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void failsWithItsOwnError() {
        const Scratch scratch;
        fs::remove(scratch.copyOf("z3-bf16-w3") / "global_step2" / kRank1);
        const shardlens::Checkpoint damaged(scratch / "copy");
        VERIFY_SAYS(damaged.warnings().at(0), kRank1);
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, damaged.readAll());
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, damaged.read("absent"));
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, damaged.read("gain", at::kChar));
        QVERIFY_THROWS_EXCEPTION(shardlens::Error, shardlens::Checkpoint(scratch / "absent"));
    }
};

const bool kLibraryTest = addSuite<LibraryTest>(__FILE__);

}  // namespace lens::testing

#include "library_test.moc"
