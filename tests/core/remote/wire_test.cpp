#include <cmath>

#include "core/base/limits.h"
#include "core/remote/client/checks.h"
#include "core/remote/wire/codec.h"
#include "core/remote/wire/frame.h"
#include "tests/fuzz/answers.h"
#include "tests/fuzz/targets.h"
#include "tests/support/runs.h"

namespace lens::testing {

class WireTest : public QObject {
    Q_OBJECT

    using Codec = remote::Codec;
    using Frame = remote::Frame;

    static bool isRefused(const std::function<void()>& action) { return refusalOf(action).has_value(); }

    const Codec server_{};
    const Codec client_{"host", "/home/me", remote::kIdsPerSite};

private slots:
    void aFrameIsAsTheManualSays() {
        using namespace std::string_literals;
        const std::string payload = server_.encode(std::tuple(std::string("open"), 0, std::tuple(-1, true)));
        QCOMPARE(remote::bytesOf({Frame::Kind::Ask, 258, payload}),
                 "\x1eQ\x02\x01\0\0\x0a\0\0\0\x0a\0\0\0\x93\xa4open\0\x92\xff\xc3\n"s);
        const std::string repetitive(5000, 'a');
        const std::string deflated = remote::bytesOf({Frame::Kind::Answer, 1, repetitive});
        QVERIFY(deflated.size() < 100 && remote::parseFrame(deflated).payload == repetitive);
    }

    void valuesArriveToTheBit() {
        const std::vector<double> values{-0.0, 1e-310, 0.1, 1e300, HUGE_VAL, std::nan("")};
        for (const double value : values) {
            const auto back = client_.decode<double>(server_.encode(value));
            QVERIFY(std::isnan(value) ? std::isnan(back)
                                      : std::bit_cast<uint64_t>(back) == std::bit_cast<uint64_t>(value));
        }
        QCOMPARE(server_.encode(client_.decode<std::vector<double>>(server_.encode(values))),
                 server_.encode(values));
        const std::tuple extremes{std::numeric_limits<int64_t>::min(), kNoShardLimit, ~uint64_t{0},
                                  std::string("\xff\n")};
        QVERIFY(client_.decode<std::remove_const_t<decltype(extremes)>>(server_.encode(extremes)) ==
                extremes);
        for (const CodeInfo& code : allCodes()) {
            const Finding finding =
                Finding(code.code, "text", {}, {"a"}).withRemedy(Remedy::Reconnect).withLines("b");
            QVERIFY(client_.decode<Finding>(server_.encode(finding)) == finding);
        }
    }

    void noPathCrossesAsAnotherMachines() {
        const auto sent = [this](const fs::path& path) {
            return server_.decode<fs::path>(client_.encode(path)).native();
        };
        QCOMPARE(sent("ssh://host/a/~"), "/a/~");
        QCOMPARE(sent("ssh://host/~/run"), "/home/me/run");
        for (const char* other : {"/local", "local", "ssh://other/a", "ssh://me@host/a"})
            QVERIFY(refusalOf([&] { sent(other); }).value().code == Code::OtherHost);
        for (const fs::path answered : {"/etc/passwd", "../up", "ssh://other/a"})
            QVERIFY(client_.decode<fs::path>(server_.encode(answered)).native().starts_with("ssh://host/"));
    }

    void aMessageIsBounded() {
        QVERIFY(isRefused([] { remote::fromMessagePack(std::string(1'000'000, '\x91')); }));
        QVERIFY(isRefused([] { remote::fromMessagePack("\xdd\xff\xff\xff\xff\x01"); }));
        QVERIFY(isRefused([] { remote::fromMessagePack("\xc6\xff\xff\xff\xff\x01"); }));
        std::string tooMany = "\xdd\x02\x01\x01\x01";
        tooMany.resize(tooMany.size() + 0x02010101, '\xc0');
        QVERIFY(isRefused([&] { remote::fromMessagePack(tooMany); }));
        std::string frame = remote::bytesOf({Frame::Kind::Answer, 1, "x"});
        frame[13] = (limits::kFrameBytes >> 24) + 1;
        QVERIFY(isRefused([&] { remote::sizeOfFrame(frame); }));
        QVERIFY(isRefused([this] { client_.decode<DType>(server_.encode(std::ssize(allDTypes()))); }));
        QVERIFY(isRefused([this] { client_.decode<int>(server_.encode(int64_t{1} << 40)); }));
    }

    void aStepsNameCannotLeadOutOfTheDestination() {
        const Run sound = listedRun(testData("runs/sft-faulty"));
        remote::checkRun(sound);
        for (const std::string name : {"..", "../up", "/etc", "", "...x", "a/b"}) {
            Run run = sound;
            run.steps[0].name = name;
            run.steps[0].root = run.location.folder / name;
            QVERIFY2(isRefused([&] { remote::checkRun(run); }), name.c_str());
        }
    }

    void damagedAnswersAreRefusedOrHarmless() {
        std::mt19937 random(16);
        int refused = 0;
        for (const std::string& sound : sampleAnswers(testData(""))) {
            QVERIFY(feedReader("answer", sound));
            for (int round = 0; round < 300; ++round) {
                std::string bytes = sound;
                bytes[random() % bytes.size()] = static_cast<char>(random());
                refused += feedReader("answer", bytes) ? 0 : 1;
            }
        }
        QVERIFY(refused > 300);
    }
};

const bool kWireTest = addSuite<WireTest>(__FILE__);

}  // namespace lens::testing

#include "wire_test.moc"
