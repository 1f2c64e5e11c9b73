#include "core/formats/trainer_state.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/json.h"

namespace lens {
namespace {

TrainingLog::Curve curveIn(const Json& entries, std::string_view key) {
    TrainingLog::Curve curve;
    for (const Json& entry : entries) {
        const Json& step = member(entry, "step");
        const std::optional<double> value = numberIn(member(entry, key));
        if (step.is_number_integer() && value) curve.push_back({step.get<int64_t>(), *value});
    }
    std::ranges::stable_sort(curve, {}, &TrainingLog::Point::step);
    return curve;
}

}  // namespace

TrainerState TrainerState::read(const fs::path& file) {
    const Json root = readJsonFile(file);
    const Json& step = member(root, "global_step");
    const Json& entries = member(root, "log_history");
    if (!step.is_number_integer() || !entries.is_array()) {
        throw Error(Code::BadConfig, "{} should have a global_step and a log_history. Copy it again.",
                    file.string())
            .inFile(file);
    }
    const Json& best = member(root, "best_model_checkpoint");
    return {.step = step.get<int64_t>(),
            .bestStep = best.is_string() ? fs::path(best.get<std::string>()).filename().string() : "",
            .log = {.loss = curveIn(entries, "loss"),
                    .evaluationLoss = curveIn(entries, "eval_loss"),
                    .gradientNorm = curveIn(entries, "grad_norm"),
                    .learningRate = curveIn(entries, "learning_rate")}};
}

}  // namespace lens
