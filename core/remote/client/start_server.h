#pragma once

#include "core/remote/client/shell.h"

namespace lens::remote {

/// Turns the shell into `shardlens-cli serve` of this very build: the host's own, a copy that is there from
/// before, or a new copy if the user agrees. Throws if there can be none.
void startServer(Shell& shell, const std::string& machine, const RemoteAccess& access, bool keepsMeasures,
                 Job& job);

}  // namespace lens::remote
