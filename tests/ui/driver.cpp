#include "tests/ui/driver.h"

#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QTabWidget>
#include <QTimer>
#include <QTreeView>

#include "core/formats/safetensors.h"
#include "core/io/output_file.h"
#include "ui/bridge/strings.h"
#include "ui/overview/grid_view.h"
#include "ui/widgets/theme.h"

namespace lens::testing {
namespace {

const SshHost* suitesHost = nullptr;

void appendRows(const QAbstractItemModel& model, const QModelIndex& parent, int columns,
                const std::string& indent, std::string& text) {
    for (int row = 0; row < model.rowCount(parent); ++row) {
        QStringList cells;
        for (int column = 0; column < columns; ++column)
            cells << model.index(row, column, parent).data().toString();
        text += indent + cells.join('|').toStdString() + '\n';
        appendRows(model, model.index(row, 0, parent), columns, indent + "  ", text);
    }
}

}  // namespace

fs::path sparseWeights(const fs::path& path, int64_t zeros) {
    const std::vector<TensorHeader> headers{{"small", {}, DType::F32, {2, 2}},
                                            {"zeros", {}, DType::F32, {zeros}}};
    const FileLayout layout = layOutSafetensors(headers);
    OutputFile file(path, 0, Durability::Cached);
    layout.writeFraming({}, [&](int64_t offset, std::string_view bytes) { file.write(offset, bytes); });
    file.finish();
    fs::resize_file(path, layout.fileBytes);
    return path;
}

fs::path at(const fs::path& path) {
    return suitesHost != nullptr && path.is_absolute() ? there(path) : path;
}

fs::path to(const fs::path& destination) {
    return qgetenv("SHARDLENS_TEST_REMOTE") == "there" ? at(destination) : destination;
}

QString hostInTitle() {
    return suitesHost != nullptr ? "cluster: " : "";
}

Driver::Driver() : Driver(suitesHost != nullptr ? suitesHost->access() : RemoteAccess{.ssh = "false"}) {
    if (suitesHost != nullptr) fs::remove_all(*suitesHost / "home/.cache");  // an earlier test's
}

Driver::Driver(const RemoteAccess& access)
    : window({.cacheFolder = cache / "measures"}, access, {}, realCheckpoint("llama-z3-bf16-w2")) {
    window.resize(1366, 728);
    window.show();
    testModels();
}

QObject* Driver::find(const char* name) const {
    for (QWidget* widget : window.findChildren<QWidget*>(name)) {
        if (widget->isVisible()) return widget;
    }
    return window.findChild<QObject*>(name);
}

void Driver::testModels() {
    for (QAbstractItemModel* model : window.findChildren<QAbstractItemModel*>()) {
        const bool isQts = QByteArray(model->metaObject()->className()) == "QStandardItemModel" ||
                           model->inherits("QCompletionModel") || model->inherits("QListModel") ||
                           model->inherits("QTreeModel") || model->inherits("QFileSystemModel");
        if (!isQts && model->findChild<QAbstractItemModelTester*>() == nullptr) {
            new QAbstractItemModelTester(model, QAbstractItemModelTester::FailureReportingMode::QtTest,
                                         model);
        }
    }
}

void Driver::waitUntil(const std::function<bool()>& condition, const char* what) {
    if (!QTest::qWaitFor(condition, 60'000)) throw Error(Code::System, "gave up waiting for {}", what);
}

void Driver::open(const fs::path& path, const OpenOptions& options) {
    const ui::DocumentPtr before = window.document();
    window.open(at(path), {options.tag, options.alsoFolders, at(options.tensorParallelRules)});
    waitUntil([&] { return window.document() != before && get<QTreeView>("tree").currentIndex().isValid(); },
              "the checkpoint");
}

void Driver::chooseTensor(const QString& name, Qt::KeyboardModifiers modifiers) {
    auto& tree = get<QTreeView>("tree");
    const QModelIndex index = tree.model()
                                  ->match(tree.model()->index(0, 0), Qt::DisplayRole, name, 1,
                                          Qt::MatchExactly | Qt::MatchRecursive)
                                  .value(0);
    tree.scrollTo(index);
    QTest::mouseClick(tree.viewport(), Qt::LeftButton, modifiers, tree.visualRect(index).center());
    waitUntil(
        [&] { return get<QLabel>("tensorName").text() == name && get<ui::HeatMap>("heatMap").isSettled(); },
        "the tensor's picture");
}

void Driver::waitForExactOverview() {
    waitUntil(
        [&] {
            return get<QLabel>("basis").text() == "Exact" && !get<ui::GridView>("grid").boxOf(0).isEmpty();
        },
        "the exact Overview");
}

void Driver::clickInOverview(const std::string& name) {
    auto& grid = get<ui::GridView>("grid");
    const ui::Document& document = *window.document();
    QCoreApplication::processEvents();  // the layout
    QTest::mouseClick(grid.viewport(), Qt::LeftButton, {},
                      grid.boxOf(document.numberOf(*document.find(name))).center());
}

void Driver::showPage(const QString& title) {
    auto& pages = get<QTabWidget>("pages");
    for (int page = 0; page < pages.count(); ++page) {
        if (pages.tabText(page) == title) pages.setCurrentIndex(page);
    }
}

void Driver::waitForExactRun(const QString& page) {
    showPage("Run");
    waitUntil([&] { return textOf("runBasis").ends_with("Exact"); }, "the run");
    showPage(page);
}

void Driver::tickSteps(std::initializer_list<int> rows) {
    auto& table = get<QTreeView>("stepTable");
    for (const int row : rows) {
        table.setCurrentIndex(table.model()->index(row, 0));
        QTest::keyClick(&table, Qt::Key_Space);
    }
}

void Driver::openExportDialog(const fs::path& destination) {
    QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);  // an earlier dialog
    click("export");
    testModels();
    get<QLineEdit>("destination").setText(ui::fromPath(to(destination)));
}

void Driver::beginExport(const fs::path& destination) {
    openExportDialog(destination);
    waitForPreview();
}

void Driver::waitForPreview() {
    waitUntil([&] { return get<QPushButton>("startExport").isEnabled(); }, "the preview");
}

void Driver::waitForRefusal() {
    waitUntil([&] { return textOf("purpose").starts_with("Nothing"); }, "the refusal");
}

void Driver::waitForText(const char* name, const std::string& part) {
    waitUntil([&] { return textOf(name).find(part) != std::string::npos; }, part.c_str());
}

void Driver::exportInFp32() {
    chooseItem("dtype", "fp32");
    waitForPreview();
    click("startExport");
    VERIFY_SAYS(outcomeOfExport(), "Exported");
}

std::string Driver::outcomeOfExport() {
    waitUntil([&] { return !textOf("exportOutcome").empty(); }, "the export");
    return textOf("exportOutcome");
}

void Driver::click(const char* name) {
    auto& button = get<QAbstractButton>(name);
    QTest::mouseClick(&button, Qt::LeftButton, {}, {8, button.height() / 2});
}

void Driver::clickText(const QString& text) {
    for (QPushButton* button : window.findChildren<QPushButton*>()) {
        if (button->text() == text && button->isVisible()) return QTest::mouseClick(button, Qt::LeftButton);
    }
    throw Error(Code::System, "no button says {}", text.toStdString());
}

void Driver::chooseInNextDialog(const fs::path& path) {
    QTimer::singleShot(0, &window, [this, path] {
        if (window.findChild<QLineEdit*>("remotePath") != nullptr) {
            waitUntil([this] { return get<QWidget>("chooseRemote").isEnabled(); }, "the host's folder");
            type("remotePath", ui::fromPath(path));
            return click("chooseRemote");
        }
        auto* dialog = window.findChild<QFileDialog*>();
        dialog->findChild<QLineEdit*>("fileNameEdit")->setText(ui::fromPath(path));
        static_cast<QDialog*>(dialog)->accept();
    });
}

void Driver::chooseItem(const char* name, const QString& start) {
    auto& box = get<QComboBox>(name);
    const int item = box.findText(start, Qt::MatchStartsWith);
    if (item < 0) throw Error(Code::System, "{} has no item {}", name, start.toStdString());
    box.setCurrentIndex(item);
}

void Driver::type(const char* name, const QString& text) {
    get<QLineEdit>(name).clear();
    QTest::keyClicks(&get<QLineEdit>(name), text);
}

std::string Driver::textOf(const char* name) {
    auto& widget = get<QWidget>(name);
    if (!widget.isVisible()) return {};
    const auto* notice = dynamic_cast<ui::Notice*>(&widget);
    return (notice != nullptr ? notice->text()
                              : widget.property("text").toString() + widget.property("plainText").toString())
        .toStdString();
}

std::string Driver::rowsOf(const char* name, int columns) {
    auto* view = dynamic_cast<QAbstractItemView*>(&get<QObject>(name));
    std::string text;
    appendRows(view != nullptr ? *view->model() : get<QAbstractItemModel>(name), {}, columns, "", text);
    return text;
}

}  // namespace lens::testing

int main(int argc, char** argv) {
    const QTemporaryDir home;
    qputenv("HOME", home.path().toLocal8Bit());
    qputenv("XDG_CONFIG_HOME", home.path().toLocal8Bit());
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("XDG_RUNTIME_DIR", home.path().toLocal8Bit());
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    lens::ui::applyTheme(lens::ui::Theme::Light);
    std::optional<lens::testing::SshHost> host;
    if (qEnvironmentVariableIsSet("SHARDLENS_TEST_REMOTE")) {
        lens::testing::suitesHost = &host.emplace();
        qputenv("SHARDLENS_SSH", (*host / "ssh").c_str());  // for the commands that the window shows
    }
    return lens::testing::runSuites(argc, argv);
}
