// Where a checkpoint's parameters and bytes go.

#pragma once

#include <QWidget>

#include "ui/bridge/document.h"

namespace lens::ui {

struct Portion {
    QString label;
    int64_t amount = 0;
    int largestTensor = -1;
};

/// By the kind of module that their names speak of, largest first. For a worker.
std::vector<Portion> portionsOfParameters(const Document& document);
std::vector<Portion> portionsOfBytes(const CheckpointInfo& checkpoint);

/// A total, and a labelled bar for each of its portions.
class Breakdown : public QWidget {
    Q_OBJECT

public:
    using Format = std::string (*)(int64_t);

    explicit Breakdown(Format format);

    /// `title` has %1 for the total.
    void showPortions(const QString& title, std::vector<Portion> portions);
    QSize sizeHint() const override;

signals:
    void clicked(const lens::ui::Portion& portion);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    int rowHeight() const { return fontMetrics().height() + 7; }

    Format format_;
    QString title_;
    std::vector<Portion> portions_;
    int64_t total_ = 0;
};

}  // namespace lens::ui
