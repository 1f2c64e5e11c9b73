#pragma once

#include <QListWidget>

namespace lens::ui {

/// Shown while nothing is open: a drop target, the recent checkpoints and the sample.
class WelcomePage : public QWidget {
    Q_OBJECT

public:
    WelcomePage();

    void showRecent(const QStringList& paths);

signals:
    void folderWanted();
    void remoteWanted();
    void sampleWanted();
    void pathChosen(const QString& path);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QWidget* recentTitle_;
    QListWidget* recent_ = new QListWidget;
};

}  // namespace lens::ui
