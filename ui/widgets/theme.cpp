#include "ui/widgets/theme.h"

#include <QApplication>
#include <QStyle>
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

}  // namespace

void applyTheme(Theme theme) {
    static const bool kSystemIsDark = [] {
        const bool dark = isDark(QApplication::palette());
        QApplication::setStyle("Fusion");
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

QColor blend(const QColor& base, const QColor& tint, float amount) {
    const auto mix = [amount](float from, float to) { return from + (to - from) * amount; };
    return QColor::fromRgbF(mix(base.redF(), tint.redF()), mix(base.greenF(), tint.greenF()),
                            mix(base.blueF(), tint.blueF()));
}

}  // namespace lens::ui
