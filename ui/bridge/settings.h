#pragma once

#include <QByteArray>
#include <QMap>
#include <QStringList>

namespace lens::ui {

enum class Theme { System, Light, Dark };

/// The choices of the last export that suit any checkpoint. Those that waive a safeguard are never among
/// them.
struct ExportHabits {
    QString dtype;  // empty: as trained
    QString format;
    QString shardSize;
    bool verify = false;
    bool resume = false;
};

/// What the app remembers. A plain value, so that only `load` and `save` touch the disk.
struct Settings {
    static Settings load();
    void save() const;

    void addRecent(const QString& path);
    void addExportFolder(const QString& path);

    QStringList recent;
    Theme theme = Theme::System;
    int grouping = 0;
    QByteArray geometry;
    QByteArray splitter;
    ExportHabits exportHabits;
    QStringList exportFolders;              // where to look for the exports of a run's steps
    QMap<QString, QString> remotePrefixes;  // by host
};

}  // namespace lens::ui
