#include "ui/widgets/theme.h"

#include <QApplication>
#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>
#include <algorithm>
#include <array>

namespace lens::ui {
namespace {

QPalette paletteFrom(const QColor& window, const QColor& base, const QColor& text, const QColor& accent) {
    const bool isLight = base.lightness() > 128;
    const QColor button = isLight ? blend(window, base, 0.6F) : blend(window, text, 0.08F);
    QPalette palette(button, window);
    for (const auto role :
         {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, text);
        palette.setColor(QPalette::Disabled, role, blend(window, text, 0.4F));
    }
    palette.setColor(QPalette::Base, base);
    palette.setColor(QPalette::AlternateBase, blend(base, text, 0.03F));
    palette.setColor(QPalette::ToolTipBase, base);
    palette.setColor(QPalette::PlaceholderText, blend(window, text, 0.64F));
    palette.setColor(QPalette::Highlight, accent);
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::Link, isLight ? accent : accent.lighter(150));
    return palette;
}

bool isDark(const QPalette& palette) {
    return palette.window().color().lightness() < 128;
}

/// Fusion outlines check boxes and tabs with a darker shade of the window, which on a dark one cannot be
/// seen.
class LegibleFusion : public QProxyStyle {
public:
    LegibleFusion() : QProxyStyle("Fusion") {}

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override {
        QProxyStyle::drawPrimitive(element, option, painter, widget);
        if (element != PE_IndicatorCheckBox || !isDark(option->palette)) return;
        painter->save();
        painter->setPen(option->state.testFlag(State_HasFocus)
                            ? option->palette.link().color()
                            : blend(option->palette.base().color(), option->palette.text().color(), 0.6F));
        painter->setBrush(Qt::NoBrush);
        painter->drawRect(option->rect.adjusted(0, 0, -1, -1));
        painter->restore();
    }

    void drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override {
        QProxyStyle::drawControl(element, option, painter, widget);
        if (element != CE_TabBarTabShape || !isDark(option->palette) ||
            !option->state.testFlag(State_Selected))
            return;
        painter->fillRect(QRect(option->rect.topLeft(), QSize(option->rect.width(), 2)),
                          option->palette.link());
    }
};

}  // namespace

void applyTheme(Theme theme) {
    static const bool kSystemIsDark = [] {
        const bool dark = isDark(QApplication::palette());
        QApplication::setStyle(new LegibleFusion);
        return dark;
    }();
    const bool dark = theme == Theme::System ? kSystemIsDark : theme == Theme::Dark;
    QApplication::setPalette(dark ? paletteFrom(0x272b33, 0x1d2026, 0xe4e7ec, 0x2f6fc4)
                                  : paletteFrom(0xf2f4f7, 0xffffff, 0x1c2430, 0x2166ac));
}

Colors Colors::current() {
    if (isDark(QApplication::palette()))
        return {0x5fcf8f, 0xf0b84a, 0xff7b72, 0x6cb2ff, 0x4ea3ff, 0x20242b, 0xff6b5e, 0xffe14d};
    return {0x1a7f47, 0x9a6200, 0xc42b2b, 0x2166ac, 0x2166ac, 0xf7f7f7, 0xb2182b, 0xf2c500};
}

QColor Colors::of(Severity severity) const {
    return std::array{accent, warning, error}[static_cast<size_t>(severity)];
}

QColor rampColor(double place) {
    using Stops = std::array<QColor, 4>;
    const Stops stops = isDark(QApplication::palette()) ? Stops{0x27384f, 0x2f6fb0, 0x4fc3d4, 0xf0fbe0}
                                                        : Stops{0xe6f2f4, 0x8fcfd6, 0x3585c0, 0x1b2069};
    const double along = std::clamp(place, 0.0, 1.0) * (stops.size() - 1);
    const size_t stop = std::min(static_cast<size_t>(along), stops.size() - 2);
    return blend(stops[stop], stops[stop + 1], static_cast<float>(along - static_cast<double>(stop)));
}

QColor categoryColor(int category) {
    constexpr std::array<QRgb, 8> kColors{0x4c8fd1, 0xe0a93b, 0x4fae8a, 0x9a7bd0,
                                          0x62c0d6, 0xa5b84c, 0xc98fb8, 0x8a7a66};
    return kColors[static_cast<size_t>(category) % kColors.size()];
}

QPixmap dotOf(const QColor& color, int size) {
    constexpr int kSharpness = 3;
    QPixmap dot(size * kSharpness, size * kSharpness);
    dot.setDevicePixelRatio(kSharpness);
    dot.fill(Qt::transparent);
    QPainter painter(&dot);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(color);
    painter.drawEllipse(QPointF(size, size) / 2, size / 3.0, size / 3.0);
    return dot;
}

QColor blend(const QColor& base, const QColor& tint, float amount) {
    const auto mix = [amount](float from, float to) { return from + (to - from) * amount; };
    return QColor::fromRgbF(mix(base.redF(), tint.redF()), mix(base.greenF(), tint.greenF()),
                            mix(base.blueF(), tint.blueF()));
}

}  // namespace lens::ui
