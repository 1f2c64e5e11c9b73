#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// More ranks than the process may hold open: most files are reopened for each read.
class InputFileTest : public QObject {
    Q_OBJECT

    static constexpr rlim_t kMostDescriptors = 40;

    fs::path lastRank() const { return *scratch_ / "tag/bf16_zero_pp_rank_59_mp_rank_00_optim_states.pt"; }

    /// On one thread, so that the last ranks are the ones without a descriptor.
    CheckpointPtr openInOrder() const {
        Job job({}, {}, 1);
        return openCheckpoint(*scratch_ / "tag", {}, job);
    }

    const SyntheticRun run_{.ranks = 60, .groups = {{{"a", {60, 31}, noise(1)}, {"b", {601}, noise(2)}}}};
    std::unique_ptr<Scratch> scratch_;
    rlimit usual_{};

private slots:
    void noFileTakesThePlaceOfAClosedStream() {
        const Descriptor kept(::dup(STDIN_FILENO));
        ::close(STDIN_FILENO);
        const Descriptor opened = Descriptor::open("/dev/null", O_RDONLY);
        const int number = opened.get();
        ::dup2(kept.get(), STDIN_FILENO);
        QVERIFY(number > STDERR_FILENO);
    }

    void init() {
        scratch_ = std::make_unique<Scratch>();
        run_.save(*scratch_ / "tag");
        getrlimit(RLIMIT_NOFILE, &usual_);
        const rlimit low{kMostDescriptors, usual_.rlim_max};
        QCOMPARE(setrlimit(RLIMIT_NOFILE, &low), 0);
    }

    void cleanup() { setrlimit(RLIMIT_NOFILE, &usual_); }

    void anExportIsExactAllTheSame() {
        exportNow(*scratch_ / "tag", {*scratch_ / "out"}, 4);
        VERIFY_NO_FAULT(faultAgainst(*opened(*scratch_ / "out"), run_.groups[0]));
    }

    void closingACheckpointGivesItsShareBack() {
        const auto heldWhileOpen = [this] {
            const size_t before = listFolder("/proc/self/fd").size();
            const CheckpointPtr checkpoint = openInOrder();
            return listFolder("/proc/self/fd").size() - before;
        };
        const size_t held = heldWhileOpen();
        QVERIFY(held > 0 && held <= kMostDescriptors / 2);
        QCOMPARE(heldWhileOpen(), held);
    }

    void aFileThatWasReplacedOrRemovedIsNotRead() {
        const CheckpointPtr checkpoint = openInOrder();
        const auto refusal = [&] {
            return refusalOf([&] { valuesOf(*checkpoint->sourceOf({"a"})); }).value();
        };
        writeFile(*scratch_ / "twin", readWholeFile(lastRank()));
        fs::rename(*scratch_ / "twin", lastRank());
        QVERIFY(refusal().code == Code::ChangedInput && refusal().file == lastRank());
        fs::remove(lastRank());
        QVERIFY(refusal().code == Code::ChangedInput && refusal().file == lastRank());
    }
};

const bool kInputFileTest = addSuite<InputFileTest>(__FILE__);

}  // namespace lens::testing

#include "input_file_test.moc"
