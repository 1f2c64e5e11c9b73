#include "ui/widgets/notice.h"

#include <QPainter>
#include <QPainterPath>
#include <QScrollArea>
#include <array>

#include "ui/widgets/labels.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

/// As tall as its label, up to a limit.
class ScrollingText : public QScrollArea {
public:
    ScrollingText(QLabel* label, int mostHeight) : mostHeight_(mostHeight) {
        label->setAlignment(Qt::AlignTop);
        setWidget(label);
        setWidgetResizable(true);
        setFrameShape(QFrame::NoFrame);
        setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        setAccessibleName(tr("Message"));
        label->setAutoFillBackground(false);
        viewport()->setAutoFillBackground(false);
        setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    }

    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override {
        return std::min(widget()->heightForWidth(width), mostHeight_);
    }
    QSize minimumSizeHint() const override { return {1, fontMetrics().height()}; }

private:
    int mostHeight_;
};

}  // namespace

Notice::Notice() : headline_(plainLabel(LabelStyle::Strong)), message_(plainLabel()) {
    texts_->setSpacing(3);
    texts_->addWidget(headline_);
    texts_->addWidget(message_);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(16, 9, 10, 9);
    layout->addLayout(texts_, 1);
    layout->addLayout(buttons_);
    hide();
}

Notice::Tone Notice::toneOf(Severity severity) {
    return std::array{Tone::Note, Tone::Warning, Tone::Error}[static_cast<size_t>(severity)];
}

QColor Notice::colorOf(Tone tone) {
    const Colors colors = Colors::current();
    return std::array{colors.good, colors.accent, colors.warning, colors.error}[static_cast<size_t>(tone)];
}

void Notice::present(Tone tone, const QString& headline, const QString& message) {
    tone_ = tone;
    headline_->setText(headline);
    message_->setText(message);
    messageBox_->setHidden(message.isEmpty());
    messageBox_->updateGeometry();
    while (const QLayoutItem* item = buttons_->takeAt(0)) {
        item->widget()->hide();
        item->widget()->deleteLater();
        delete item;
    }
    show();
    update();
}

QPushButton* Notice::addButton(const QString& text, const std::function<void()>& action) {
    auto* button = new QPushButton(text);
    connect(button, &QPushButton::clicked, this, action);
    addControl(button);
    return button;
}

void Notice::addControl(QWidget* control) {
    buttons_->addWidget(control, 0, Qt::AlignTop);
    control->show();  // with the text, and not a turn of the event loop later
}

void Notice::addDismissButton() {
    addButton(tr("Dismiss"), [this] { hide(); });
}

void Notice::limitToLines(int lines) {
    texts_->removeWidget(message_);
    messageBox_ = new ScrollingText(message_, lines * fontMetrics().lineSpacing() + 2);
    texts_->addWidget(messageBox_);
}

void Notice::paintEvent(QPaintEvent* /*event*/) {
    const QColor color = colorOf(tone_);
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    QPainterPath outline;
    outline.addRoundedRect(rect(), 5, 5);
    painter.fillPath(outline, blend(palette().base().color(), color, 0.1F));
    painter.setClipRect(0, 0, 4, height());
    painter.fillPath(outline, color);
}

}  // namespace lens::ui
