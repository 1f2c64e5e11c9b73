#pragma once

#include <QByteArray>
#include <QStringList>

namespace lens::ui {

enum class Theme { System, Light, Dark };

/// What the app remembers. A plain value, so that only `load` and `save` touch the disk.
struct Settings {
    static Settings load();
    void save() const;

    void addRecent(const QString& path);

    QStringList recent;
    Theme theme = Theme::System;
    int grouping = 0;
    QByteArray geometry;
    QByteArray splitter;
};

}  // namespace lens::ui
