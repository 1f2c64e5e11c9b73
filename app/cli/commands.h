#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/service/open_checkpoint.h"

namespace lens::cli {

ExitStatus runCommand(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job);

/// With the findings of opening too.
Overview statsOf(const OpenCheckpoint& checkpoint, Job& job);
History historyFor(const Arguments& arguments, Service& service, Job& job);

}  // namespace lens::cli
