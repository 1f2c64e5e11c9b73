#pragma once

#include <QApplication>
#include <QClipboard>
#include <QDesktopServices>
#include <QUrl>

#include "core/values/address.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

/// In the file manager. A host's is out of its reach, so its path there is copied.
inline void showOrCopyFolder(const fs::path& folder) {
    if (isRemote(folder)) return QApplication::clipboard()->setText(fromPath(Address::of(folder).path));
    QDesktopServices::openUrl(QUrl::fromLocalFile(fromPath(folder)));
}

}  // namespace lens::ui
