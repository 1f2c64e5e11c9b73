#include <QApplication>
#include <QCommandLineParser>
#include <QFileInfo>
#include <QFontDatabase>
#include <QStandardPaths>
#include <cstdio>

#include "app/desktop/askpass.h"
#include "app/process/interrupts.h"
#include "app/process/remote_access.h"
#include "app/process/setup.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"

namespace {

constexpr int kInterrupted = 130;

bool hasDisplay() {
    return !qEnvironmentVariableIsEmpty("DISPLAY") || !qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") ||
           !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
}

/// Its bare name only if that leads a shell to the one that came with this program.
std::string commandLineProgram() {
    const QString name = "shardlens-cli";
    const QFileInfo own(QCoreApplication::applicationDirPath() + '/' + name);
    const bool isOnPath = QFileInfo(QStandardPaths::findExecutable(name)) == own;
    return lens::ui::toPath(isOnPath || !own.exists() ? name : own.filePath());
}

}  // namespace

int main(int argc, char** argv) {
    using namespace lens;
    if (argc == 2 && qEnvironmentVariableIsSet(kAskpassVariable)) return runAsAskpass(argv);

    // Leaving the event loop destroys the window, which cancels its jobs and waits for them to clean up.
    const Interrupts interrupts(
        [] { QMetaObject::invokeMethod(qApp, [] { QCoreApplication::exit(kInterrupted); }); });
    Host host = setUpProcess();

    const bool isHeadless = !hasDisplay();
    const std::unique_ptr<QCoreApplication> application(isHeadless ? new QCoreApplication(argc, argv)
                                                                   : new QApplication(argc, argv));
    QCoreApplication::setApplicationName("shardlens");
    QCoreApplication::setApplicationVersion(SHARDLENS_VERSION);
    QCommandLineParser parser;
    parser.setApplicationDescription("Inspects and exports DeepSpeed and FSDP checkpoints.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument("PATH", "A checkpoint to open; on a host, ssh://HOST/PATH.", "[PATH]");
    parser.process(*application);
    if (isHeadless) {
        std::fputs(
            "There is no display to open a window on. shardlens-cli does the same jobs in a terminal.\n",
            stderr);
        return 1;
    }

    QGuiApplication::setDesktopFileName("shardlens");
    const fs::path prefix = ui::toPath(QCoreApplication::applicationDirPath()).parent_path();
    if (QFontDatabase::families().isEmpty()) {  // a bare cluster node; the tarball brings a font
        QFontDatabase::addApplicationFont(ui::fromPath(prefix / "share/shardlens/DejaVuSans.ttf"));
    }
    const ui::Settings settings = ui::Settings::load();
    ui::applyTheme(settings.theme);
    host.cacheFolder = ui::toPath(QStandardPaths::writableLocation(QStandardPaths::CacheLocation));
    RemoteAccess access = usualRemoteAccess();
    access.askpass = ui::toPath(QCoreApplication::applicationFilePath());
    ui::MainWindow window(host, access, settings, prefix / SHARDLENS_SAMPLE_DIR, commandLineProgram());
    window.show();
    if (!parser.positionalArguments().isEmpty()) window.open(ui::toPath(parser.positionalArguments()[0]));
    const int status = QCoreApplication::exec();
    window.settings().save();
    return status;
}
