#include "app/desktop/askpass.h"

#include <unistd.h>

#include <QApplication>
#include <csignal>
#include <cstdio>

#include "core/remote/remote.h"
#include "ui/bridge/settings.h"
#include "ui/remote/prompt_dialog.h"
#include "ui/widgets/theme.h"

namespace lens {

int runAsAskpass(char** argv) {
    // Standard error is ssh's, which the window quotes if the login fails.
    qInstallMessageHandler(
        [](QtMsgType /*type*/, const QMessageLogContext& /*where*/, const QString& /*text*/) {});
    const QString prompt = QString::fromLocal8Bit(argv[1]);
    int withoutPrompt = 1;  // which a host may have written, and Qt would take for an option
    const QApplication application(withoutPrompt, argv);
    QGuiApplication::setDesktopFileName("shardlens");
    ui::applyTheme(ui::Settings::load().theme);

    ui::PromptDialog dialog(qEnvironmentVariable(kAskpassVariable), prompt,
                            qEnvironmentVariable("SSH_ASKPASS_PROMPT"));
    if (dialog.exec() == QDialog::Accepted)
        return std::puts(dialog.answer().toLocal8Bit().constData()) < 0 ? 1 : 0;
    // ssh would only ask again. The window gave it a session of its own, which holds nothing else.
    if (::getsid(0) == ::getpgrp()) ::kill(0, SIGTERM);
    return 1;
}

}  // namespace lens
