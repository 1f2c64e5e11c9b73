#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/service/service.h"

namespace lens::cli {

ExitStatus runCommand(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job);

}  // namespace lens::cli
