#pragma once

#include "core/values/saved_steps.h"

namespace lens {

constexpr std::string_view kTrainerStateFile = "trainer_state.json";

/// What transformers' Trainer saves with each step. It has the log from the start of training.
struct TrainerState {
    /// Throws if the file is not one.
    static TrainerState read(const fs::path& file);

    int64_t step = 0;
    std::string bestStep;  // the name of its folder
    TrainingLog log;
};

}  // namespace lens
