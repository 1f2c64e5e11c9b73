#pragma once

#include "ui/bridge/readings.h"

namespace lens::ui {

/// "checked: no problems", "weights read: 2 warnings".
QString verdictOf(const Readings& readings);

/// The summary and the findings as Markdown, for a ticket or a chat.
QString reportOf(const Readings& readings);

}  // namespace lens::ui
