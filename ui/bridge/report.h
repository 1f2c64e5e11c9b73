#pragma once

#include "ui/bridge/readings.h"

namespace lens::ui {

/// "checked: no problems", "weights read: 2 warnings".
QString verdictOf(const Readings& readings);

/// One sentence on findings that an export will carry along.
QString mentionOf(const Findings& discoveries);

/// The summary and the findings as Markdown, for a ticket or a chat.
QString reportOf(const Readings& readings);

}  // namespace lens::ui
