#pragma once

#include <QWidget>
#include <functional>

namespace lens::ui {

/// Enter keeps the earlier export.
void askToReplaceExport(QWidget* parent, const QString& text, const std::function<void()>& replace);

}  // namespace lens::ui
