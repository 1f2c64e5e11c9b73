#include "ui/window/health_badge.h"

#include <QEvent>

#include "ui/bridge/report.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

HealthBadge::HealthBadge() {
    setFlat(true);
    setToolTip(tr("Show the findings"));
}

void HealthBadge::showReadings(ReadingsPtr readings) {
    readings_ = std::move(readings);
    setIcon(dotOf(color()));
    setText(verdictOf(*readings_));
}

QColor HealthBadge::color() const {
    const Colors colors = Colors::current();
    const Findings& findings = readings_->findings;
    if (!findings.empty() && findings[0].severity != Severity::Note) return colors.of(findings[0].severity);
    if (readings_->depth == Readings::Depth::Checked) return colors.good;
    return readings_->depth == Readings::Depth::Read ? colors.accent : QColor(Qt::gray);
}

void HealthBadge::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange && readings_) setIcon(dotOf(color()));
    QPushButton::changeEvent(event);
}

}  // namespace lens::ui
