// Before Qt, whose `slots` macro breaks libtorch's headers.
#include <shardlens/shardlens.h>

#include "tests/support/helpers.h"

namespace lens::testing {

class LibraryTest : public QObject {
    Q_OBJECT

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
