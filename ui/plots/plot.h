#pragma once

#include <qcustomplot.h>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"

namespace lens::ui {

/// A QCustomPlot that follows the palette, can show a message in place of data, and saves itself as a PNG.
class Plot : public QCustomPlot {
public:
    Plot();

    /// Empty to show the axes again.
    void setMessage(const QString& message);
    QString message() const { return message_->text(); }

    /// What it shows. A saved picture has this in its caption, its metadata and its suggested name.
    struct Origin {
        static Origin of(const ShownTensor& shown);

        QString tensor;
        QString run;
        QString step;
    };
    void setOrigin(Origin origin) { origin_ = std::move(origin); }

    void askToSave();
    void saveAs(const QString& path);

protected:
    void changeEvent(QEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

    /// Subclasses add their own colours, and call this once they are built.
    virtual void recolor();
    void recolorAxis(QCPAxis& axis) const;
    QCPItemText* addCaption(Qt::Alignment alignment, QPointF inViewport);
    void redraw() { replot(rpQueuedReplot); }

private:
    QImage captionedImage();

    Origin origin_;
    QCPItemText* message_;
    JobRunner saver_;
};

/// Ticks on whole numbers only.
QSharedPointer<QCPAxisTicker> wholeNumberTicker();

}  // namespace lens::ui
