#include "ui/bridge/settings.h"

#include <QSettings>
#include <algorithm>

namespace lens::ui {
namespace {

/// Version 2 added the keys under "export", 3 "export/folders", and 4 "hosts". What an earlier one lacks has
/// its default.
constexpr int kSettingsVersion = 4;
const QStringList& themeNames() {
    static const QStringList names{"system", "light", "dark"};
    return names;
}

QSettings openStore() {
    return {QSettings::IniFormat, QSettings::UserScope, "shardlens", "shardlens"};
}

QMap<QString, QString> prefixesIn(QSettings& store) {
    QMap<QString, QString> prefixes;
    for (int host = store.beginReadArray("hosts") - 1; host >= 0; --host) {
        store.setArrayIndex(host);
        prefixes.insert(store.value("name").toString(), store.value("prefix").toString());
    }
    store.endArray();
    return prefixes;
}

void savePrefixes(const QMap<QString, QString>& prefixes, QSettings& store) {
    store.remove("hosts");
    store.beginWriteArray("hosts");
    int host = 0;
    for (const auto& [name, prefix] : prefixes.asKeyValueRange()) {
        store.setArrayIndex(host++);
        store.setValue("name", name);
        store.setValue("prefix", prefix);
    }
    store.endArray();
}

void putFirst(const QString& path, QStringList& paths, qsizetype most) {
    paths.removeAll(path);
    paths.prepend(path);
    paths = paths.mid(0, most);
}

}  // namespace

Settings Settings::load() {
    QSettings store = openStore();
    return {store.value("recent").toStringList(),
            static_cast<Theme>(std::max<qsizetype>(themeNames().indexOf(store.value("theme").toString()), 0)),
            store.value("grouping").toInt(),
            store.value("geometry").toByteArray(),
            store.value("splitter").toByteArray(),
            {store.value("export/dtype").toString(), store.value("export/format").toString(),
             store.value("export/shardSize").toString(), store.value("export/verify").toBool(),
             store.value("export/resume").toBool()},
            store.value("export/folders").toStringList(),
            prefixesIn(store)};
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
    store.setValue("export/folders", exportFolders);
    savePrefixes(remotePrefixes, store);
}

void Settings::addRecent(const QString& path) {
    constexpr qsizetype kMostRecent = 8;
    putFirst(path, recent, kMostRecent);
}

void Settings::addExportFolder(const QString& path) {
    constexpr qsizetype kMostFolders = 50;
    putFirst(path, exportFolders, kMostFolders);
}

}  // namespace lens::ui
