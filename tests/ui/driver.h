#pragma once

#include <QAbstractItemModelTester>
#include <QLabel>
#include <QPushButton>

#include "tests/support/ssh_host.h"
#include "ui/plots/heat_map.h"
#include "ui/widgets/notice.h"
#include "ui/window/main_window.h"

namespace lens::testing {

/// A safetensors file with that many zeros, which costs no disk. Returns its path.
fs::path sparseWeights(const fs::path& path, int64_t zeros);

/// With SHARDLENS_TEST_REMOTE set, the suites reach their checkpoints through a real sshd. Exports then go
/// "there" or "here", as it says. These give a checkpoint's and a destination's path, as the window has it.
fs::path at(const fs::path& path);
fs::path to(const fs::path& destination);
/// What the title says of the host.
QString hostInTitle();

/// The real window, worked as a user would. Every item model in it is under a QAbstractItemModelTester.
class Driver {
public:
    Driver();
    explicit Driver(const RemoteAccess& access);

    /// These wait for the outcome, and throw if it does not come.
    void open(const fs::path& path, const OpenOptions& options = {});
    void chooseTensor(const QString& name, Qt::KeyboardModifiers modifiers = {});
    void waitForExactOverview();
    /// Gives the checkpoint's tensor of that name a click in the Overview.
    void clickInOverview(const std::string& name);
    void showPage(const QString& title);
    /// Shows that page of the run, and waits until all its steps were read.
    void waitForExactRun(const QString& page);
    /// With the space bar.
    void tickSteps(std::initializer_list<int> rows);
    void openExportDialog(const fs::path& destination);
    /// Opens the export dialog and waits for its preview.
    void beginExport(const fs::path& destination);
    void waitForPreview();
    void waitForRefusal();
    void waitForText(const char* name, const std::string& part);
    /// From the open dialog, so that the result can be held against the masters.
    void exportInFp32();
    std::string outcomeOfExport();
    static void waitUntil(const std::function<bool()>& condition, const char* what);

    template <class Widget>
    Widget& get(const char* name) {
        auto* widget = dynamic_cast<Widget*>(find(name));
        if (widget == nullptr) throw Error(Code::System, "the window has no {}", name);
        return *widget;
    }

    void click(const char* name);
    /// The visible button with that text.
    void clickText(const QString& text);
    /// Answers the file dialog that the next action opens.
    void chooseInNextDialog(const fs::path& path);
    /// The item of a combo box that starts with that text.
    void chooseItem(const char* name, const QString& start);
    void type(const char* name, const QString& text);
    std::string textOf(const char* name);
    /// A line for each row, indented by depth, with the first `columns` cells.
    std::string rowsOf(const char* name, int columns = 1);

    Scratch cache;
    ui::MainWindow window;

private:
    /// Of several with that name, the visible one.
    QObject* find(const char* name) const;
    void testModels();
};

}  // namespace lens::testing
