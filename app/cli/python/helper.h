#pragma once

#include "app/cli/console.h"
#include "core/remote/remote.h"

namespace lens::cli::python {

/// Answers the Python package, which hands over conversations on the socket that is the standard input. When
/// that ends, it cancels them all and returns.
void serve(RemoteAccess access, Console& console);

}  // namespace lens::cli::python
