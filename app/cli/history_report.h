#pragma once

#include "app/cli/console.h"
#include "core/values/history.h"

namespace lens::cli {

void printHistory(Console& console, const History& history);

}  // namespace lens::cli
