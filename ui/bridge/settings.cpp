#include "ui/bridge/settings.h"

#include <QSettings>
#include <algorithm>

namespace lens::ui {
namespace {

/// Version 2 added the keys under "export"; what an earlier one lacks has its default.
constexpr int kSettingsVersion = 2;
const QStringList& themeNames() {
    static const QStringList names{"system", "light", "dark"};
    return names;
}

QSettings openStore() {
    return {QSettings::IniFormat, QSettings::UserScope, "shardlens", "shardlens"};
}

}  // namespace

Settings Settings::load() {
    const QSettings store = openStore();
    return {store.value("recent").toStringList(),
            static_cast<Theme>(std::max<qsizetype>(themeNames().indexOf(store.value("theme").toString()), 0)),
            store.value("grouping").toInt(),
            store.value("geometry").toByteArray(),
            store.value("splitter").toByteArray(),
            {store.value("export/dtype").toString(), store.value("export/format").toString(),
             store.value("export/shardSize").toString(), store.value("export/verify").toBool(),
             store.value("export/resume").toBool()}};
}

void Settings::save() const {
    QSettings store = openStore();
    store.setValue("version", kSettingsVersion);
    store.setValue("recent", recent);
    store.setValue("theme", themeNames()[static_cast<int>(theme)]);
    store.setValue("grouping", grouping);
    store.setValue("geometry", geometry);
    store.setValue("splitter", splitter);
    store.setValue("export/dtype", exportHabits.dtype);
    store.setValue("export/format", exportHabits.format);
    store.setValue("export/shardSize", exportHabits.shardSize);
    store.setValue("export/verify", exportHabits.verify);
    store.setValue("export/resume", exportHabits.resume);
}

void Settings::addRecent(const QString& path) {
    constexpr qsizetype kMostRecent = 8;
    recent.removeAll(path);
    recent.prepend(path);
    recent = recent.mid(0, kMostRecent);
}

}  // namespace lens::ui
