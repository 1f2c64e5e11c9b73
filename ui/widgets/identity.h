#pragma once

#include <QWidget>

namespace lens::ui {

/// Names a control for the tests, and for screen readers.
inline void identify(QWidget* control, const char* name, const QString& spoken) {
    control->setObjectName(name);
    control->setAccessibleName(spoken);
}

}  // namespace lens::ui
