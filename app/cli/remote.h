#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/remote/remote.h"

namespace lens::cli {

/// With the command line's flags, and its questions on the terminal. The console must outlive it.
RemoteAccess accessFor(const Arguments& arguments, RemoteAccess access, Console& console);

}  // namespace lens::cli
