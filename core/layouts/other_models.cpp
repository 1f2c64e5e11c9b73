// accelerate gives each model that it prepared a name of its own, and diffusers' scripts add an average:
//
//     checkpoint-2/pytorch_model/        or without DeepSpeed     checkpoint-2/model.safetensors
//     checkpoint-2/pytorch_model_1/                               checkpoint-2/model_1.safetensors
//     checkpoint-2/unet_ema/
//
// Opening the folder finds just one of them.

#include "core/layouts/other_models.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"

namespace lens {
namespace {

bool isAcceleratesName(const std::string& name) {
    static const RE2 kName(R"(pytorch_model(_\d+)?(\.bin)?|model(_\d+)?\.safetensors)");
    return RE2::FullMatch(name, kName);
}

bool isFolderOfAverage(const fs::path& folder) {
    return folder.filename().native().ends_with("_ema") && isFile(folder / kConfigFile);
}

/// Empty if the folder is closed to us.
std::vector<std::string> namesIn(const fs::path& folder) {
    try {
        return listFolder(folder);
    } catch (const Error&) {
        return {};
    }
}

Finding severalModels(const Location& location, const std::vector<std::string>& models) {
    const std::string message = fmt::format(
        "{} holds {}, numbered in the order in which accelerate prepared them: {}. This is {}; export each "
        "that you need.",
        location.folder.string(), plural(std::ssize(models), "model"), listNames(models, models.size()),
        location.path.filename().string());
    return {Code::SeveralModels, message, location.folder};
}

}  // namespace

Findings findingsOfOtherModels(const Location& location, IsStep isStep, bool wasChosen) {
    if (!isAcceleratesName(location.path.filename())) return {};
    const bool isTag = isFolder(location.path);
    std::vector<std::string> models;
    Findings findings;
    for (const std::string& name : namesIn(location.folder)) {
        const fs::path path = location.folder / name;
        if (isAcceleratesName(name) && path.extension() == location.path.extension()) {
            if (isTag ? isStep(path) : isFile(path)) models.push_back(name);
        } else if (isFolderOfAverage(path)) {
            findings.emplace_back(
                Code::OtherModels,
                fmt::format("These are the trained weights. For their average, open {}.", path.string()),
                path);
            findings.back().remedies.clear();
        }
    }
    if (models.size() < 2) return findings;
    findings.push_back(severalModels(location, models));
    if (wasChosen) findings.back().severity = Severity::Note;
    if (!isTag) findings.back().remedies.clear();
    return findings;
}

}  // namespace lens
