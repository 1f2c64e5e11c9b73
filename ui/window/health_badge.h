#pragma once

#include <QPushButton>

#include "ui/bridge/readings.h"

namespace lens::ui {

/// How far the checkpoint was looked at, and what was found. Grey until the weights were read; green only
/// after a check.
class HealthBadge : public QPushButton {
public:
    HealthBadge();

    void showReadings(ReadingsPtr readings);
    QColor color() const;

protected:
    void changeEvent(QEvent* event) override;

private:
    ReadingsPtr readings_;
};

}  // namespace lens::ui
