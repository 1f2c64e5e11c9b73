#pragma once

#include "core/values/export_options.h"

namespace lens {

/// This process's task, from the variables of mpirun, srun or a Slurm job array. Throws outside them.
Task taskFromLauncher();

}  // namespace lens
