// Times the real window on a checkpoint's Overview, its first matrix, its other pages, its tree, and an
// export; or, given a run of several steps, on that. For an ssh:// path, it reads the bytes that have
// travelled so far from the file BENCH_TRAFFIC.
//   bench-window CHECKPOINT OUT CACHE

#include <fmt/format.h>
#include <sys/resource.h>

#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QTabBar>
#include <QTabWidget>
#include <QTreeView>

#include "app/process/remote_access.h"
#include "app/process/setup.h"
#include "core/analysis/scan.h"
#include "core/io/text_file.h"
#include "core/layouts/open.h"
#include "core/layouts/steps.h"
#include "core/values/address.h"
#include "ui/bridge/strings.h"
#include "ui/models/tensor_tree.h"
#include "ui/overview/grid_view.h"
#include "ui/plots/heat_map.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

namespace {

using namespace lens;

class WindowBench {
public:
    explicit WindowBench(const Host& host) : window_(host, usualRemoteAccess(), {}, {}) {
        QObject::connect(&heartbeat_, &QTimer::timeout,
                         [this] { longestPause_ = std::max(longestPause_, sinceBeat_.restart()); });
        heartbeat_.setTimerType(Qt::PreciseTimer);
        heartbeat_.start(1);
        sinceBeat_.start();
        window_.resize(1360, 820);
        window_.show();
        settle();
    }

    void measureOverview(const fs::path& path) {
        const auto isColoured = [this](const QString& basis) {
            return window_.document() && !get<ui::GridView>("grid").boxOf(0).isEmpty() &&
                   get<QLabel>("basis").text() == basis;
        };
        time(
            "open, up to the sampled Overview", [&] { window_.open(path); },
            [&] { return isColoured("From samples"); });
        time(
            "from there to the exact Overview", [] {}, [&] { return isColoured("Exact"); });
        settle();
        const std::weak_ptr<const ui::Document> first = window_.document();
        time(
            "open again, up to the exact Overview from the cache", [&] { window_.open(path); },
            [&] { return window_.document() != first.lock() && isColoured("Exact"); });
        waitFor([this] { return get<QTreeView>("tree").currentIndex().isValid(); });
        time(
            "colour by another measure", [&] { get<QComboBox>("measure").setCurrentIndex(1); },
            [] { return true; });
    }

    void measureRemote(const fs::path& address) {
        const auto traffic = [] {
            return std::stod(readWholeFile(ui::toPath(qEnvironmentVariable("BENCH_TRAFFIC"))));
        };
        const double before = traffic();
        time(
            "start ssh, up to the tree", [&] { window_.open(address); },
            [&] { return window_.document() && get<QTreeView>("tree").currentIndex().isValid(); });
        time(
            "from there to the exact Overview", [] {},
            [&] { return get<QLabel>("basis").text() == "Exact"; });
        fmt::print("traffic so far, ssh's own included: {:.3f} MB\n", (traffic() - before) / 1e6);
        measureTensor();
        for (const char* name : {"layers.0.mlp.up_proj", "layers.0.self_attn.k_proj"}) {
            auto& map = get<ui::HeatMap>("heatMap");
            time(
                name, [&] { get<QLineEdit>("filter").setText(name); },
                [&] { return get<QLabel>("tensorName").text().contains(name); });
            time(
                "from its selection to its first picture", [] {},
                [&] { return !map.picture().values.empty(); });
            waitFor([&] { return map.isSettled(); });
        }
    }

    void measureRun(const fs::path& path) {
        const auto says = [this](const char* basis) {
            return get<QLabel>("runBasis").text().endsWith(basis);
        };
        time(
            "open, up to the listed steps and their loss",
            [&] {
                window_.open(path);
                waitFor([this] { return window_.document() != nullptr; });
                showPage(4);
            },
            [&] { return get<QWidget>("loss").isVisible(); });
        time(
            "from there to the sampled map", [] {}, [&] { return says("From samples"); });
        time(
            "the table of steps", [&] { showPage(5); }, [] { return true; });
        time(
            "back to the map", [&] { showPage(4); }, [] { return true; });
        time(
            "read all", [&] { get<QPushButton>("readRun").click(); }, [&] { return says("Exact"); });
    }

    void measureOtherPages(const fs::path& path) {
        time(
            "Shards", [&] { showPage(3); },
            [&] { return get<QLabel>("shardSummary").text().startsWith("Elements"); });
        time(
            "compare with itself", [&] { window_.compareWith(path); },
            [&] { return get<ui::Notice>("diffSummary").isVisible(); });
        waitFor([this] { return get<ui::HeatMap>("differenceMap").isSettled(); });
        time(
            "back to the Overview", [&] { showPage(0); }, [] { return true; });
    }

    void measureSingularValues() {
        get<QComboBox>("grouping").setCurrentIndex(0);
        get<QLineEdit>("filter").setText("layers.0.mlp.up_proj");
        waitFor([this] { return get<QLabel>("tensorName").text().contains("up_proj"); });
        showPage(1);
        time(
            "singular values of an MLP's matrix, loading libtorch",
            [&] { get<QTabBar>("views").setCurrentIndex(2); },
            [&] { return !get<QLabel>("spectrumSummary").text().isEmpty(); });
    }

    void measureTensor() {
        auto& map = get<ui::HeatMap>("heatMap");
        QElapsedTimer clock;
        clock.start();
        time(
            "the first matrix, up to its first picture", [&] { showPage(1); },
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
            "sort by deviation",
            [&] { tree.header()->setSortIndicator(ui::kFirstMeasure, Qt::DescendingOrder); }, rebuilt);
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

    void showPage(int page) { get<QTabWidget>("pages").setCurrentIndex(page); }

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

    ui::MainWindow window_;
    QTimer heartbeat_;
    QElapsedTimer sinceBeat_;
    qint64 longestPause_ = 0;
};

int64_t peakMegabytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024 / 1'000'000;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const QApplication application(argc, argv);
    ui::applyTheme(ui::Theme::Light);
    Host host = setUpProcess();
    host.cacheFolder = argv[3];
    WindowBench bench(host);
    if (isRemote(argv[1])) {
        bench.measureRemote(argv[1]);
        return 0;
    }
    if (!trainerFoldersIn(argv[1]).empty()) {
        bench.measureRun(argv[1]);
        fmt::print("peak memory: {} MB\n", peakMegabytes());
        return 0;
    }
    bench.measureOverview(argv[1]);
    bench.measureTensor();
    bench.measureOtherPages(argv[1]);
    bench.measureTree();
    bench.measureExport(argv[2]);
    fmt::print("peak memory: {} MB\n", peakMegabytes());
    bench.measureSingularValues();
    fmt::print("peak memory with libtorch: {} MB\n", peakMegabytes());
    WindowBench::measurePlainRead(argv[1]);  // last, as it opens the checkpoint once more
}
