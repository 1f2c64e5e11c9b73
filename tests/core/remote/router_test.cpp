#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/remote/wire/codec.h"
#include "core/remote/wire/frame.h"
#include "core/service/open_checkpoint.h"
#include "tests/support/runs.h"
#include "tests/support/ssh_host.h"

namespace lens::testing {

/// A host's answers, and exports whose connection is lost.
class RouterTest : public QObject {
    Q_OBJECT

    /// An export on the host that waits at its gate, and whose ssh was then killed.
    void startAndLose(const SshHost& host, const fs::path& destination) {
        const RouterPtr router = makeRouter({}, host.access());
        const CheckpointId id = router->open(there(llama_), {}, job_).id;
        auto outcome = std::async(std::launch::async, [&] {
            Job job;
            return refusalOf([&] { router->runExport(id, {there(destination)}, job, {}); });
        });
        QVERIFY(waitForExportIn(host / "home"));
        host.signalClient(SIGKILL);
        QVERIFY(outcome.get().value().code == Code::ExportGoesOn);
    }

    /// All that the window would ask about it, as the host encodes that.
    std::string answersAbout(const ServicePtr& service, const fs::path& path) {
        const remote::Codec codec = path.is_absolute() ? remote::Codec() : remote::Codec("cluster", "", 0);
        const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, path, {}, job_);
        const CheckpointId id = checkpoint->id();
        CheckpointInfo info = checkpoint->info();
        info.id = {};
        const std::vector<TensorInfo> tensors = service->listTensors(id, job_);
        std::vector<int> all(tensors.size());
        std::iota(all.begin(), all.end(), 0);
        std::string answers = codec.encode(
            std::tuple(info, tensors, service->fileShares(id, all, job_), service->slicesIn(id, 0, all, job_),
                       service->tensorsIn(id, {0}, all, job_), service->shardMap(id, info.findings, job_),
                       service->overview(id, Overview::Effort::Exact, job_), service->surveyPairs(id, job_),
                       service->check(id, job_), service->diff(id, id, {}, job_)));
        for (const TensorInfo& tensor : tensors) {
            if (tensor.isLost()) continue;
            const Subject subject{{id, {tensor.name}}};
            answers +=
                codec.encode(std::tuple(service->measure(subject.tensor, true, job_),
                                        service->picture(subject, {{{0, 1000}, {1, 1000}}, 7, 5}, job_)));
        }
        return answers;
    }

    const fs::path llama_ = realCheckpoint("llama-z3-bf16-w2");
    Job job_;

private slots:
    void aHostAnswersAsThisMachineDoes() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const Scratch scratch;
        std::vector<fs::path> paths{scratch.copyOf("z3-bf16-w3"), testData("torch/dtypes.pt"),
                                    testData("torch/views-as-fp32.safetensors")};
        fs::remove(paths[0] / "global_step2" / kRank1);
        for (const std::string& name : listFolder(testData("checkpoints")))
            paths.push_back(realCheckpoint(name));
        for (const fs::path& path : paths)
            QVERIFY2(answersAbout(router, there(path)) == answersAbout(router, path), path.c_str());
    }

    void valuesComeIntoMemoryAndIntoFiles() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const Scratch scratch;
        const CheckpointId id = router->open(there(saveLargeRun(scratch / "run/tag")), {}, job_).id;
        std::vector<float> values(1'500'000);
        const auto take = [&](int /*request*/, int64_t offset, std::span<const std::byte> bytes) {
            std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin() + offset);
        };
        router->readValues(id, {{{"second"}, DType::F32, 6'000'000}}, {}, take, job_);
        QVERIFY(values[0] == noise(2)(0) && values.back() == noise(2)(1'499'999));
        router->saveValues({{id, {"second"}}}, 0, scratch / "here.npy", job_);
        router->saveValues({{id, {"second"}}}, 0, there(scratch / "there.npy"), job_);
        QVERIFY(readWholeFile(scratch / "here.npy") == readWholeFile(scratch / "there.npy"));
        QVERIFY(readWholeFile(scratch / "here.npy")
                    .ends_with(std::string_view(reinterpret_cast<char*>(values.data()), 6'000'000)));
    }

    void anExportHasTheSameBytesOnEveryRoute() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const fs::path run = realCheckpoint("trainer-qwen2-z3-w2");
        const Scratch scratch;
        ExportOptions options{.destination = scratch / "local",
                              .dtype = DType::BF16,
                              .maxShardBytes = 20'000,
                              .modelFolder = true};
        exportNow(run, options);
        QVERIFY(isFile(scratch / "local" / kReceiptFile));
        const std::string out = scratch / "out";
        for (const auto& [source, destination] :
             std::vector<std::pair<fs::path, fs::path>>{{there(run), there(out)},
                                                        {there(run), out},
                                                        {run, there(out)},
                                                        {there(run), "ssh://second" + out}}) {
            options.destination = destination;
            const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(router, source, {}, job_);
            QCOMPARE(router->previewExport(checkpoint->id(), options, job_).contents.folder, destination);
            const ExportReport report = router->runExport(checkpoint->id(), options, job_, {});
            VERIFY_SAYS(report.contents.loadingCode, '"' + out + '"');
            QVERIFY2(snapshotOf(out) == snapshotOf(scratch / "local"), destination.c_str());
            QVERIFY(router->examineTies(report, job_).size() == report.ties.size());
            fs::remove_all(out);
        }
        QVERIFY(router->unseenExports(there("/"), job_).empty());
    }

    void aFailedUploadLeavesNothing() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const Scratch scratch;
        const auto masters =
            SyntheticRun{.groups = {{{"w", {300, 300}, noise(1)}}}}.save(scratch / "run/tag");
        flipBit(masters[1].file, masters[1].bytes.first + 400);
        const CheckpointId id = router->open(scratch / "run/tag", {}, job_).id;
        QVERIFY(refusalOf([&] { router->runExport(id, {there(scratch / "out")}, job_, {}); }).value().code ==
                Code::Checksum);
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void aReceiverThatFailsStopsTheSender() {
        const SshHost host;
        writeFile(host / "login", "ulimit -f 100");
        const RouterPtr router = makeRouter({}, host.access());
        SyntheticRun{.groups = {{{"w", {4000, 5000}, noise(1)}}}, .hasMoments = false}.save(host / "run/tag");
        const CheckpointId id = router->open(host / "run/tag", {}, job_).id;
        double reached = 0;
        Job job({}, [&reached](const Progress& progress) { reached = progress.fraction(); });
        VERIFY_SAYS(errorOf([&] { router->runExport(id, {there(host / "out")}, job, {}); }),
                    "File too large");
        QVERIFY(reached < 0.9 && !fs::exists(host / "out"));
    }

    void whatNeedsLibtorchSaysSoWhereTheHostLacksIt() {
        const SshHost host;
        host.removeProgram();
        RemoteAccess access = host.access();
        access.mayCopy = [](const CopyOffer& /*offer*/, const Job& /*job*/) { return true; };
        const RouterPtr router = makeRouter({}, access);
        const CheckpointId id = router->open(there(realCheckpoint("llama-z3-bf16-w2-lora")), {}, job_).id;
        const Subject matrix{{id, {router->listTensors(id, job_)[0].name}}};
        VERIFY_SAYS(errorOf([&] { router->singularValues(matrix, job_); }), "need libtorch", "on cluster",
                    "Install");
        const ExportOptions merge{.destination = host / "out", .lora = LoraMode::Merge};
        QVERIFY(holds(router->previewExport(id, merge, job_).findings, Code::PlainArithmetic));
    }

    void whatMustBeReadTogetherMustBeOnOneMachine() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        VERIFY_SAYS(errorOf([&] { router->open(there(llama_), {.alsoFolders = {llama_}}, job_); }),
                    "is on this computer", "ssh://cluster/PATH");
        QCOMPARE(host.logins(), 0);
        const CheckpointId remote = router->open(there(llama_), {}, job_).id;
        const CheckpointId local = router->open(llama_, {}, job_).id;
        VERIFY_SAYS(errorOf([&] { router->diff(local, remote, {}, job_); }),
                    "on this computer and the other on cluster");
        for (const auto& [id, base] : {std::pair(remote, llama_), std::pair(local, there(llama_))}) {
            const ExportOptions options{.destination = host / "out", .modelFolder = true, .base = base};
            QVERIFY(refusalOf([&, id = id] { router->runExport(id, options, job_, {}); }).value().code ==
                    Code::OtherHost);
        }
    }

    void anExportThereOutlivesItsConnectionAndIsFoundAgain() {
        const SshHost host;
        ExportGate gate(host / "out");
        startAndLose(host, host / "out");
        gate.open();
        QTRY_VERIFY_WITH_TIMEOUT(isFile(host / "out/model.safetensors"), 60'000);

        const RouterPtr router = makeRouter({}, host.access());
        const std::vector<RemoteExport> unseen = router->unseenExports(there("/"), job_);
        QVERIFY(unseen.size() == 1 && unseen[0].title == "llama-z3-bf16-w2 / global_step2");
        QCOMPARE(router->followExport(unseen[0], job_).contents.folder, there(host / "out"));
        QVERIFY(router->unseenExports(there("/"), job_).empty());
        exportNow(llama_, {host / "local"});
        QVERIFY(snapshotOf(host / "out") == snapshotOf(host / "local"));
    }

    void aLaterConnectionCanCancelIt() {
        const SshHost host;
        const ExportGate gate(host / "out");
        startAndLose(host, host / "out");
        const RouterPtr router = makeRouter({}, host.access());
        const RemoteExport unseen = router->unseenExports(there("/"), job_).at(0);
        std::stop_source stop;
        Job job(stop.get_token(), [&stop](const Progress& /*progress*/) { stop.request_stop(); });
        QVERIFY_THROWS_EXCEPTION(Cancelled, router->followExport(unseen, job));
        QVERIFY(!fs::exists(host / "out/model.safetensors") &&
                router->unseenExports(there("/"), job_).empty());
    }

    void anExportWhoseProcessWasKilledIsNotTakenForDone() {
        const SshHost host;
        writeFile(host / "login", "echo $$ >\"$HOME/server\"; SSH_ORIGINAL_COMMAND='exec sh'");
        const ExportGate gate(host / "out");
        startAndLose(host, host / "out");
        ::kill(std::stoi(readWholeFile(host / "home/server")), SIGKILL);
        const RouterPtr router = makeRouter({}, host.access());
        const RemoteExport unseen = router->unseenExports(there("/"), job_).at(0);
        VERIFY_SAYS(errorOf([&] { router->followExport(unseen, job_); }), "without saying how",
                    "before you delete");
        fs::remove_all(host / "home/.cache");
        VERIFY_SAYS(errorOf([&] { router->followExport(unseen, job_); }), "can no longer be followed");
    }

    void aHomeWithNoRoomForTheRecordStopsNoExport() {
        const SshHost host;
        writeFile(host / "login", "HOME=/proc/self");
        const RouterPtr router = makeRouter({.cacheFolder = host / "cache"}, host.access());
        router->runExport(router->open(there(llama_), {}, job_).id, {there(host / "out")}, job_, {});
        QVERIFY(isFile(host / "out/model.safetensors"));
    }

    void anExportOnASharedDiskIsKnownToGoWithItsStep() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const Scratch scratch;
        const fs::path folder = copyOfFaultyRun(scratch);
        for (const fs::path& out : {folder / "checkpoint-8/a/b/hf", scratch / "a/b/c/checkpoint-8"})
            exportNow(folder / "checkpoint-8", {out});
        const Run run = router->listRun(router->locateRun(there(folder), {}, job_), job_);
        QCOMPARE(router->findExports(run, {folder / "checkpoint-8/a/b/hf"}, job_).at(0).insideStep,
                 "checkpoint-8");
        QCOMPARE(router->findExports(run, {scratch / "a/b/c"}, job_).at(0).insideStep, "");
    }

    void aServerLetsGoOfAClientThatFellSilent() {
        std::array<int, 2> ends{};
        QCOMPARE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
        const Descriptor client(ends[0]);
        const Descriptor server(ends[1]);
        const std::string pulse = remote::bytesOf({remote::Frame::Kind::Pulse});
        QCOMPARE(::write(client.get(), pulse.data(), pulse.size()), std::ssize(pulse));
        std::stop_source stop;
        const ServeOptions options{
            .input = ends[1], .output = ends[1], .patienceForSilence = std::chrono::milliseconds(50)};
        auto served = std::async(std::launch::async, [&] { serve(options, stop.get_token()); });
        const std::future_status status = served.wait_for(std::chrono::seconds(60));
        stop.request_stop();
        QVERIFY(status == std::future_status::ready);
    }

    void anExportToHereCountsAsACopyOfItsStep() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, host.access());
        const Scratch scratch;
        const fs::path folder = there(testData("runs/sft-faulty"));
        router->runExport(router->open(folder / "checkpoint-8", {}, job_).id, {scratch / "out"}, job_, {});
        Run run = router->listRun(router->locateRun(folder, {}, job_), job_);
        run.exports = router->findExports(run, {scratch / ""}, job_);
        int heard = 0;
        const History history = router->history(History::of(run, {}), Overview::Effort::Exact, job_,
                                                [&heard](const History& /*sofar*/) { ++heard; });
        QVERIFY(heard > 0 && history.isExact() && history.exportsOf(0).empty());
        QVERIFY(history.exportsOf(1).at(0).isProven && history.exportsOf(1)[0].folder == scratch / "out");
        VERIFY_SAYS(textOf(history.findings, history.run), "checkpoint-12", "jump");
    }
};

const bool kRouterTest = addSuite<RouterTest>(__FILE__);

}  // namespace lens::testing

#include "router_test.moc"
