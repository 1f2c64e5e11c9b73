#include "app/cli/launcher.h"

#include <cstdlib>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

bool isSet(const char* variable) {
    return std::getenv(variable) != nullptr;
}

std::optional<int64_t> numberInVariable(const char* name) {
    const char* text = std::getenv(name);
    if (text == nullptr) return std::nullopt;
    const auto number = parseDigits(text);
    if (!number || *number > std::numeric_limits<int>::max())
        throw Error(Code::BadUsage, "{} should be a task's number, and is '{}'.", name, text);
    return number;
}

std::optional<Task> taskInVariables(const char* indexName, const char* countName) {
    const auto index = numberInVariable(indexName);
    const auto count = numberInVariable(countName);
    if (!index || !count) return std::nullopt;
    if (*index >= *count)
        throw Error(Code::BadUsage, "{} is {}, but {} is only {}.", indexName, *index, countName, *count);
    return Task{*index, *count};
}

/// The innermost launcher: mpirun inside a Slurm allocation inherits Slurm's variables.
std::optional<Task> taskInStep() {
    if (auto task = taskInVariables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return task;
    if (auto task = taskInVariables("PMI_RANK", "PMI_SIZE")) return task;
    if (auto task = taskInVariables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return task;
    // A batch script has these too, though it runs once; of an array, it is one element.
    if (isSet("SLURM_ARRAY_TASK_ID")) return std::nullopt;
    const std::optional<Task> task = taskInVariables("SLURM_PROCID", "SLURM_NTASKS");
    const bool isBatchScript = task && task->index == 0 && (isSet("SLURM_JOB_ID") || isSet("SLURM_JOBID"));
    return isBatchScript ? Task{} : task;  // no other task will come, so it must do all
}

std::optional<Task> taskInArray() {
    const auto id = numberInVariable("SLURM_ARRAY_TASK_ID");
    const auto count = numberInVariable("SLURM_ARRAY_TASK_COUNT");
    if (!id || !count) return std::nullopt;
    const int64_t first = numberInVariable("SLURM_ARRAY_TASK_MIN").value_or(0);
    const int64_t step = std::max<int64_t>(numberInVariable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
    const int64_t last = first + (*count - 1) * step;
    if (*id < first || *id > last || (*id - first) % step != 0 ||
        numberInVariable("SLURM_ARRAY_TASK_MAX").value_or(last) != last) {
        throw Error(Code::BadUsage,
                    "The job array has gaps, so its tasks cannot share out the shards. Use a plain "
                    "range, such as --array=0-7.");
    }
    return Task{(*id - first) / step, *count};
}

}  // namespace

Task taskFromLauncher() {
    const auto inStep = taskInStep();
    const auto inArray = taskInArray();
    if (!inStep && !inArray) {
        throw Error(
            Code::BadUsage,
            "--distributed shares an export among the tasks of a launcher, and none started this one. Use")
            .withLines("  srun -n 8 shardlens-cli export ... --distributed\n"
                       "  mpirun -n 8 shardlens-cli export ... --distributed\n"
                       "or a Slurm job array, with the destination on a shared file system.");
    }
    const Task inner = inStep.value_or(Task{});
    const Task outer = inArray.value_or(Task{});
    return {outer.index * inner.count + inner.index, outer.count * inner.count};
}

}  // namespace lens
