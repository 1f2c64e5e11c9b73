#pragma once

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/service/service.h"

namespace lens::cli {

/// Of one checkpoint, of several steps, or of their mean.
ExitStatus runExport(const Arguments& arguments, const ServicePtr& service, Console& console, Job& job);

/// Those of `--steps`. `tell` hears what is odd about the run.
std::vector<RunStep> chosenSteps(const Arguments& arguments, Service& service,
                                 const std::function<void(const Finding&)>& tell, Job& job);

/// Whether a failure of one step's export would be that of every other too.
inline bool concernsEveryStep(Code code) {
    return code == Code::BadUsage || isOfConnection(code);
}

}  // namespace lens::cli
