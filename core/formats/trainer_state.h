#pragma once

#include "core/values/saved_steps.h"

namespace lens {

constexpr std::string_view kTrainerStateFile = "trainer_state.json";

/// What transformers' Trainer saves with each step. It has the log from the start of training.
struct TrainerState {
    /// Throws if the file is not one.
    static TrainerState read(const fs::path& file);

    /// Whether an earlier step's file is whole, and has the start of this log. It reads only that file's end,
    /// and may say no where only reading all of it would tell.
    bool continues(const fs::path& file) const;

    std::string text;
    int64_t step = 0;
    std::string bestStep;  // the name of its folder
    TrainingLog log;
};

}  // namespace lens
