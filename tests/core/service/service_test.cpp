
#include "core/service/open_checkpoint.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ServiceTest : public QObject {
    Q_OBJECT

    OpenCheckpointPtr open(const fs::path& path) { return OpenCheckpoint::open(service_, path, {}, job_); }

    ServicePtr service_ = makeLocalService();
    Job job_;

private slots:
    void aPreviewSaysWhatTheExportDoes() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2");
        fs::remove(run / "latest");
        fs::remove(run / "global_step2/zero_pp_rank_1_mp_rank_00_model_states.pt");  // it holds no weights
        const OpenCheckpointPtr checkpoint = open(run);
        const ExportOptions options{
            .destination = scratch / "out", .maxShardBytes = 30'000, .modelFolder = true};

        const ExportPreview preview = service_->previewExport(checkpoint->id(), options, job_);
        QVERIFY(!fs::exists(scratch / "out") && !preview.obstacle);
        VERIFY_SAYS(textOf(preview.findings), "warning no-latest", "warning missing-rank",
                    "note dropped-ties");

        Findings told;
        service_->runExport(checkpoint->id(), options, job_,
                            [&](const Findings& findings) { told = findings; });
        QVERIFY(told == preview.findings);
        QCOMPARE(snapshotOf(scratch / "out").size(), preview.contents.files.size());
        for (const auto& [name, bytes] : preview.contents.files) {
            QCOMPARE(static_cast<int64_t>(fs::file_size(scratch / "out" / name)), bytes);
        }
        QCOMPARE(opened(scratch / "out")->tensors.size(), preview.names.size());
    }

    void aPreviewNamesWhatIsInTheWay() {
        const Scratch scratch;
        const OpenCheckpointPtr checkpoint = open(realCheckpoint("z3-bf16-w3"));
        writeFile(scratch / "out/pytorch_model.bin", "earlier");
        QVERIFY(service_->previewExport(checkpoint->id(), {scratch / "out"}, job_).replaced ==
                std::vector<std::string>{"pytorch_model.bin"});
        writeFile(scratch / "file", "mine");
        QVERIFY(service_->previewExport(checkpoint->id(), {scratch / "file"}, job_).obstacle.value().code ==
                Code::BadDestination);
    }

    void filesAndTensorsAreMappedBothWays() {
        const Scratch scratch;
        SyntheticRun{
            .ranks = 3,
            .groups = {{{"gain", {}, noise(1)}, {"pair", {2}, noise(2)}, {"wide", {2, 4}, noise(3)}}}}
            .save(scratch / "tag");
        const OpenCheckpointPtr checkpoint = open(scratch / "tag");
        const std::vector<CheckpointFile>& files = checkpoint->info().files;
        const auto lastRank = static_cast<int>(
            std::ranges::find(files, scratch / "tag/bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt",
                              &CheckpointFile::path) -
            files.begin());

        QCOMPARE(service_->fileShares(checkpoint->id(), {0, 1, 2}, job_).at(lastRank).elements, 2);
        QVERIFY(service_->tensorsIn(checkpoint->id(), {lastRank}, {0, 1, 2}, job_) == std::vector{2});
        QVERIFY(service_->tensorsIn(checkpoint->id(), {lastRank}, {0, 1}, job_).empty());
        const Slice slice = service_->slicesIn(checkpoint->id(), lastRank, {0, 1, 2}, job_).at(0);
        QVERIFY(slice.tensor == 2 && slice.first == 6 && slice.last == 7 && slice.count == 2);
    }

    void aQuestionAboutWhatIsNotThereIsRefused() {
        OpenCheckpointPtr checkpoint = open(realCheckpoint("z3-bf16-w3"));
        const CheckpointId id = checkpoint->id();
        const auto codeOfMeasuring = [&](const TensorKey& key) {
            return refusalOf([&] { service_->measure({id, key}, false, job_); }).value().code;
        };
        QVERIFY(codeOfMeasuring({"absent"}) == Code::NotFound);
        QVERIFY(codeOfMeasuring({"mask", State::ExpAvg}) == Code::NotFound);
        QVERIFY(codeOfMeasuring({.name = "gain", .copy = 0}) == Code::NotFound);
        QVERIFY(refusalOf([&] { service_->fileShares(id, {999}, job_); }).value().code == Code::NotFound);
        checkpoint.reset();
        QVERIFY(codeOfMeasuring({"gain"}) == Code::NotFound);
    }
};

const bool kServiceTest = addSuite<ServiceTest>(__FILE__);

}  // namespace lens::testing

#include "service_test.moc"
