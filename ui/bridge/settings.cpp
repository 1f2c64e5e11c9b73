#include "ui/bridge/settings.h"

#include <QSettings>
#include <algorithm>

namespace lens::ui {
namespace {

constexpr int kSettingsVersion = 1;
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
            store.value("grouping").toInt(), store.value("geometry").toByteArray(),
            store.value("splitter").toByteArray()};
}

void Settings::save() const {
    QSettings store = openStore();
    store.setValue("version", kSettingsVersion);
    store.setValue("recent", recent);
    store.setValue("theme", themeNames()[static_cast<int>(theme)]);
    store.setValue("grouping", grouping);
    store.setValue("geometry", geometry);
    store.setValue("splitter", splitter);
}

void Settings::addRecent(const QString& path) {
    constexpr qsizetype kMostRecent = 8;
    recent.removeAll(path);
    recent.prepend(path);
    recent = recent.mid(0, kMostRecent);
}

}  // namespace lens::ui
