#pragma once

#include "core/export/options.h"

namespace lens {

/// This process's task, from the variables of mpirun, srun or a Slurm job array. Throws a UsageError outside
/// them.
Task taskFromLauncher();

}  // namespace lens
