#include "core/formats/trainer_state.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/io/input_file.h"
#include "core/io/text_file.h"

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
    std::string text = readTextFile(file);
    const Json root = parseJsonFile(text, file);
    const Json& step = member(root, "global_step");
    const Json& entries = member(root, "log_history");
    if (!step.is_number_integer() || !entries.is_array()) {
        throw Error(Code::BadConfig, "{} should have a global_step and a log_history. Copy it again.",
                    file.string())
            .inFile(file);
    }
    const Json& best = member(root, "best_model_checkpoint");
    return {.text = std::move(text),
            .step = step.get<int64_t>(),
            .bestStep = best.is_string() ? fs::path(best.get<std::string>()).filename().string() : "",
            .log = {.loss = curveIn(entries, "loss"),
                    .evaluationLoss = curveIn(entries, "eval_loss"),
                    .gradientNorm = curveIn(entries, "grad_norm"),
                    .learningRate = curveIn(entries, "learning_rate")}};
}

/// The Trainer writes an entry the same way each time, so its last one can be looked for as text.
bool TrainerState::continues(const fs::path& file) const {
    constexpr int64_t kBytesOfEnd = 8192;
    const InputFile input(file);
    const int64_t length = std::min(input.size(), kBytesOfEnd);
    const std::string end = input.read(input.size() - length, length);
    const size_t loss = end.rfind("\"loss\"");
    if (!trim(end).ends_with("\n}") || loss == std::string::npos) return false;
    const size_t first = end.rfind('{', loss);
    return first != std::string::npos &&
           text.find(end.substr(first, end.find('}', loss) - first)) != std::string::npos;
}

}  // namespace lens
