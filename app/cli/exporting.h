#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/service/service.h"

namespace lens::cli {

/// Of one checkpoint, of several steps, or of their mean.
ExitStatus runExport(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job);

}  // namespace lens::cli
