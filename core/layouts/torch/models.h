// The last step of an entry's path is its name in a state dict, and the steps before it say in which:
//
//     (model, embed.weight)       (app, model, embed.weight)       (ema, embed.weight)       (embed.weight)

#pragma once

#include "core/layouts/family.h"
#include "core/layouts/torch/optimizer.h"

namespace lens::torch {

/// Gives `contents` the trained model and any others. Where it is unclear which was trained, it gets them
/// all, under their full paths. Returns the entries that are of no model and no optimizer.
std::vector<const Entry*> addModels(Reading& reading, const std::vector<Entry>& entries,
                                    const Optimizers& optimizers, const fs::path& save, Contents& contents);

}  // namespace lens::torch
