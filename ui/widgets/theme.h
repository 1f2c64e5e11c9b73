#pragma once

#include <QColor>
#include <QPalette>
#include <QPixmap>

#include "core/base/finding.h"
#include "ui/bridge/settings.h"

namespace lens::ui {

void applyTheme(Theme theme);

/// Colours with a meaning, each legible on the current palette.
struct Colors {
    static Colors current();

    QColor of(Severity severity) const;

    QColor good;
    QColor warning;
    QColor error;
    QColor accent;
    QColor negative;  // the heat map's scale, which reads the same to the colour-blind
    QColor zero;
    QColor positive;
    QColor notANumber;
};

/// From little (0) to much (1), with no red or amber, which stand for trouble.
QColor rampColor(double place);
/// Neighbouring numbers get colours that are easy to tell apart.
QColor categoryColor(int category);

QPixmap dotOf(const QColor& color, int size = 16);

/// `amount` of `tint` over `base`.
QColor blend(const QColor& base, const QColor& tint, float amount);

}  // namespace lens::ui
