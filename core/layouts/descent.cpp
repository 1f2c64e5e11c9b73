#include "core/layouts/descent.h"

#include <algorithm>

#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/runs.h"

namespace lens {
namespace {

/// Its work is bounded, as it may be asked about a whole disk.
class Descent {
public:
    explicit Descent(IsStep isStep) : isStep_(isStep) {}

    std::vector<std::string> candidatesIn(const fs::path& folder) {
        std::vector<std::string> withSteps;
        std::vector<std::string> withWeights;
        for (const std::string& name : foldersIn(folder)) {
            const Holding holding = holdingOf(folder / name, 1);
            if (holding == Holding::Steps) withSteps.push_back(name);
            if (holding == Holding::Weights) withWeights.push_back(name);
        }
        if (listings_ > kMostListings) return {};
        // A model's folder that has lost its weights must not open as some part of itself.
        return !withSteps.empty() || nameExists(folder / kConfigFile) ? withSteps : withWeights;
    }

private:
    enum class Holding { Nothing, Weights, Steps };

    static constexpr int kDeepest = 5;
    static constexpr int kMostListings = 2000;

    std::vector<std::string> foldersIn(const fs::path& folder) {
        ++listings_;
        std::vector<std::string> names =
            listings_ > kMostListings ? std::vector<std::string>() : listFolder(folder);
        std::erase_if(names, [&](const std::string& name) {
            return name[0] == '.' || name == "lost+found" || !isFolder(folder / name);
        });
        return names;
    }

    Holding holdingOf(const fs::path& folder, int depth) {
        if (listings_ > kMostListings) return Holding::Nothing;
        if (isStep_(folder)) return Holding::Steps;
        try {
            if (!lightningSavesIn(folder).empty()) return Holding::Steps;
            const bool hasWeights = std::ranges::any_of(listFolder(folder), [](const std::string& name) {
                return hasWeightsExtension(name) || isNamedLikeALightningSave(name);
            });
            Holding best = hasWeights ? Holding::Weights : Holding::Nothing;
            for (const std::string& name : foldersIn(folder)) {
                if (depth < kDeepest && best != Holding::Steps)
                    best = std::max(best, holdingOf(folder / name, depth + 1));
            }
            return best;
        } catch (const Error&) {
            return Holding::Steps;  // it is closed to us, and may have some
        }
    }

    IsStep isStep_;
    int listings_ = 0;
};

}  // namespace

std::vector<std::string> foldersLeadingToSaves(const fs::path& folder, IsStep isStep) {
    return Descent(isStep).candidatesIn(folder);
}

}  // namespace lens
