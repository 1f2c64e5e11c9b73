// Times the real window on a checkpoint's first matrix, its tree, and an export.
//   bench-window CHECKPOINT OUT

#include <fmt/format.h>
#include <sys/resource.h>

#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QTreeView>

#include "app/process/setup.h"
#include "core/analysis/scan.h"
#include "core/layouts/open.h"
#include "core/numeric/arithmetic.h"
#include "ui/plots/heat_map.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

namespace {

using namespace lens;

class WindowBench {
public:
    WindowBench() {
        QObject::connect(&heartbeat_, &QTimer::timeout,
                         [this] { longestPause_ = std::max(longestPause_, sinceBeat_.restart()); });
        heartbeat_.setTimerType(Qt::PreciseTimer);
        heartbeat_.start(1);
        sinceBeat_.start();
        window_.show();
        settle();
    }

    void measureTensor(const fs::path& path) {
        auto& map = get<ui::HeatMap>("heatMap");
        QElapsedTimer clock;
        clock.start();
        time(
            "open, up to the first picture", [&] { window_.open(path); },
            [&] { return !map.picture().values.empty(); });
        waitFor([&] { return map.isSettled() && get<QLabel>("statisticsStatus").text() == "Exact"; });
        fmt::print("exact picture, statistics and histogram: {} ms; longest pause {} ms\n", clock.elapsed(),
                   std::exchange(longestPause_, 0));
    }

    static void measurePlainRead(const fs::path& path) {
        Job job({}, {}, 1);
        const CheckpointPtr checkpoint = openCheckpoint(path, {}, job);
        const Source& source = checkpoint->tensors.at(0).weights();
        QElapsedTimer clock;

        clock.start();
        scanInBatches(std::array{ScanTarget{&source}}, job,
                      [](std::span<const Piece>, WorkerBuffers&) { return [] {}; });
        fmt::print("a plain read of it: {} ms\n", clock.elapsed());
    }

    void measureTree() {
        auto& tree = get<QTreeView>("tree");
        bool wasReset = false;
        const auto watch =
            QObject::connect(tree.model(), &QAbstractItemModel::modelReset, [&] { wasReset = true; });
        const auto rebuilt = [&] { return std::exchange(wasReset, false); };
        time(
            "scroll to the end", [&] { tree.scrollToBottom(); }, [] { return true; });
        time(
            "sort", [&] { tree.header()->setSortIndicator(0, Qt::DescendingOrder); }, rebuilt);
        time(
            "filter", [&] { get<QLineEdit>("filter").setText("q_proj"); }, rebuilt);
        time(
            "group by module", [&] { get<QComboBox>("grouping").setCurrentIndex(1); }, rebuilt);
        get<QLineEdit>("filter").clear();
        time(
            "group by file", [&] { get<QComboBox>("grouping").setCurrentIndex(2); }, rebuilt);
        time(
            "select all files", [&] { tree.selectAll(); }, [] { return true; });
        QObject::disconnect(watch);
    }

    void measureExport(const char* destination) {
        time(
            "plan the export",
            [&] {
                get<QPushButton>("export").click();
                get<QLineEdit>("destination").setText(destination);
            },
            [&] { return get<QPushButton>("startExport").isEnabled(); });
        time(
            "export", [&] { get<QPushButton>("startExport").click(); },
            [&] { return get<ui::Notice>("exportOutcome").isVisible(); });
        fmt::print("{}\n", get<ui::Notice>("exportOutcome").text().section('\n', 0, 0).toStdString());
    }

private:
    template <class Widget>
    Widget& get(const char* name) {
        return dynamic_cast<Widget&>(*window_.findChild<QObject*>(name));
    }

    static void waitFor(const std::function<bool()>& isDone) {
        while (!isDone()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }

    void settle() {
        QElapsedTimer clock;
        clock.start();
        waitFor([&] { return clock.elapsed() > 200; });
        longestPause_ = 0;
    }

    void time(const char* step, const std::function<void()>& start, const std::function<bool()>& isDone) {
        QElapsedTimer clock;
        clock.start();
        start();
        waitFor(isDone);
        QCoreApplication::processEvents();  // the repaint
        fmt::print("{}: {} ms; longest pause {} ms\n", step, clock.elapsed(),
                   std::max(std::exchange(longestPause_, 0), sinceBeat_.restart()));
    }

    ui::MainWindow window_{makeLocalService(setUpProcess()), {}, {}};
    QTimer heartbeat_;
    QElapsedTimer sinceBeat_;
    qint64 longestPause_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const QApplication application(argc, argv);
    ui::applyTheme(ui::Theme::Light);
    chosenArithmetic();
    WindowBench bench;
    bench.measureTensor(argv[1]);
    bench.measureTree();
    bench.measureExport(argv[2]);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print("peak memory: {} MB\n", usage.ru_maxrss * 1024 / 1'000'000);
    WindowBench::measurePlainRead(argv[1]);  // last, as it opens the checkpoint a second time
}
