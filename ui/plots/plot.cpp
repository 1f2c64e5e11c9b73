#include "ui/plots/plot.h"

#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QRegularExpression>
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
    setMinimumSize(140, 100);
    setFocusPolicy(Qt::NoFocus);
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

Plot::Origin Plot::Origin::of(const ShownTensor& shown) {
    const auto stepOf = [](const TensorHandle& handle) {
        return toQt(handle.checkpoint->info().location.stepName());
    };
    const auto runOf = [](const TensorHandle& handle) {
        return toQt(handle.checkpoint->info().location.runName());
    };
    const auto nameOfKey = [](const TensorHandle& handle) {
        const TensorKey& key = handle.key;
        if (const std::optional<Rounding>& rounding = handle.rounding) {
            const QString words = rounding->isDifference ? tr("%1 (rounding error in %2)") : tr("%1 (in %2)");
            return words.arg(toQt(key.name), toQt(nameOf(rounding->precision)));
        }
        return key.state == State::Weights ? toQt(key.name)
                                           : toQt(key.name) + " (" + toQt(nameOf(key.state)) + ')';
    };
    const auto ofBoth = [&shown](const auto& textOf) {
        const QString own = textOf(shown.tensor);
        return !shown.minus || textOf(*shown.minus) == own ? own : own + " − " + textOf(*shown.minus);
    };
    return {ofBoth(nameOfKey), ofBoth(runOf), ofBoth(stepOf)};
}

void Plot::askToSave() {
    static const QRegularExpression kOddCharacters(R"([^\w.]+)");
    const QString name = QString("%1 %2 %3")
                             .arg(origin_.run, origin_.step, origin_.tensor)
                             .trimmed()
                             .replace(kOddCharacters, "-");
    const QString path =
        QFileDialog::getSaveFileName(this, tr("Save the plot"), name + ".png", tr("PNG image (*.png)"));
    if (!path.isEmpty()) saveAs(path);
}

QImage Plot::captionedImage() {
    constexpr int kSharpness = 2;
    constexpr int kMargin = 8;
    constexpr int kFlags = Qt::TextWrapAnywhere;
    const QString caption = QString("%1\n%2 · %3").arg(origin_.tensor, origin_.run, origin_.step);
    const QRect text =
        fontMetrics().boundingRect({kMargin, kMargin, width() - 2 * kMargin, 0}, kFlags, caption);
    const QRect plot(0, text.bottom() + 1, width(), height());

    QImage image(QSize(width(), plot.bottom() + 1) * kSharpness, QImage::Format_RGB32);
    image.fill(palette().base().color());
    QPainter painter(&image);
    painter.scale(kSharpness, kSharpness);
    painter.setFont(font());
    painter.setPen(palette().text().color());
    painter.drawText(QRect(text.topLeft(), QSize(width() - 2 * kMargin, text.height())), kFlags, caption);
    painter.drawPixmap(plot, toPixmap(0, 0, kSharpness));
    painter.end();
    image.setText("Title", origin_.tensor);
    image.setText("Run", origin_.run);
    image.setText("Step", origin_.step);
    return image;
}

void Plot::saveAs(const QString& path) {
    saver_.run(
        [path, image = captionedImage()](Job& /*job*/) {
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
    text->setClipAxisRect(nullptr);  // or it would be hidden with the axes, just when it is needed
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
