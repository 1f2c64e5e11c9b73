#pragma once

#include <QTextBrowser>

namespace lens::ui {

/// The manual, which is compiled in: a cluster's node has no browser.
class ManualWindow : public QTextBrowser {
public:
    explicit ManualWindow(QWidget* parent);

    QVariant loadResource(int type, const QUrl& name) override;
};

}  // namespace lens::ui
