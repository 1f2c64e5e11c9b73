#include "ui/plots/plot.h"

#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QSaveFile>

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

class WholeNumberTicker : public QCPAxisTicker {
protected:
    double getTickStep(const QCPRange& range) override {
        return std::max(1.0, std::round(QCPAxisTicker::getTickStep(range)));
    }
    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                         int /*precision*/) override {
        return toQt(formatExact(std::llround(tick)));
    }
};

}  // namespace

Plot::Plot() {
    message_ = addCaption(Qt::AlignCenter, {0.5, 0.5});
    setMinimumSize(160, 130);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->grid()->setVisible(false);
        axis->setSubTicks(false);
        axis->setTickLength(0, 4);
    }
    connect(&saver_, &JobRunner::failed, this, [this](const Finding& fault) {
        QMessageBox::warning(this, tr("Cannot save the plot"), asTooltip(messageWithControls(fault)));
    });
}

void Plot::setMessage(const QString& message) {
    message_->setText(message);
    for (const char* name : {"grid", "main", "axes"}) layer(name)->setVisible(message.isEmpty());
    redraw();
}

void Plot::askToSave() {
    const QString path =
        QFileDialog::getSaveFileName(this, tr("Save the plot"), "plot.png", tr("PNG image (*.png)"));
    if (!path.isEmpty()) saveAs(path);
}

void Plot::saveAs(const QString& path) {
    saver_.run(
        [path, image = toPixmap(0, 0, 2).toImage()](Job& /*job*/) {
            QSaveFile file(path);
            if (!file.open(QIODevice::WriteOnly) || !image.save(&file, "PNG") || !file.commit())
                throw Error(Code::System, "Cannot write {}. Choose another folder.", path.toStdString());
            return true;
        },
        [](bool /*saved*/) {});
}

void Plot::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) recolor();
    QCustomPlot::changeEvent(event);
}

void Plot::contextMenuEvent(QContextMenuEvent* event) {
    QMenu menu;
    menu.addAction(tr("Save as PNG…"), this, &Plot::askToSave);
    menu.exec(event->globalPos());
}

void Plot::recolor() {
    setBackground(palette().base());
    recolorAxis(*xAxis);
    recolorAxis(*yAxis);
    for (int i = 0; i < itemCount(); ++i) {
        if (auto* text = qobject_cast<QCPItemText*>(item(i)))
            text->setColor(palette().placeholderText().color());
    }
    redraw();
}

void Plot::recolorAxis(QCPAxis& axis) const {
    const QPen line(blend(palette().base().color(), palette().text().color(), 0.3F));
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    axis.setBasePen(line);
    axis.setTickPen(line);
    axis.setTickLabelFont(small);
    axis.setLabelFont(small);
    axis.setTickLabelColor(palette().placeholderText().color());
    axis.setLabelColor(palette().placeholderText().color());
}

QCPItemText* Plot::addCaption(Qt::Alignment alignment, QPointF inViewport) {
    auto* text = new QCPItemText(this);
    text->setLayer("overlay");
    text->setText({});
    text->setFont(font());
    text->setClipToAxisRect(false);
    text->setPositionAlignment(alignment);
    text->position->setType(QCPItemPosition::ptViewportRatio);
    text->position->setCoords(inViewport);
    return text;
}

QSharedPointer<QCPAxisTicker> wholeNumberTicker() {
    return QSharedPointer<WholeNumberTicker>::create();
}

}  // namespace lens::ui
