#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"

namespace lens::cli {

ExitStatus runCommand(const Arguments& arguments, Console& console, Job& job);

}  // namespace lens::cli
