#include "core/layouts/placeholders.h"

#include <re2/re2.h>

#include <string_view>
#include <utility>

#include "core/base/text.h"

namespace lens {
namespace {

/// A layer without outputs has an empty bias, and a weight such as (0, 4).
bool isBiasOfEmptyLayer(const TensorTable& tensors, const std::string& name) {
    constexpr std::string_view kBias = "bias";
    if (!name.ends_with(kBias)) return false;
    const Tensor* weight = tensors.find(name.substr(0, name.size() - kBias.size()) + "weight");
    return weight != nullptr && weight->weights().count() == 0 && weight->weights().shape().size() > 1;
}

bool mayBePlaceholder(const Tensor& tensor) {
    static const RE2 kEmptyOnPurpose("(?i)(dummy|empty|_extra_state)[^.]*$");
    return isFloating(tensor.weights().dtype()) && !RE2::PartialMatch(tensor.name, kEmptyOnPurpose);
}

}  // namespace

bool isPlaceholderWeight(const std::string& name, const Shape& shape) {
    static const RE2 kWeight(R"((weight|bias|proj|embed|embedding|embeddings|token)(_[a-z]{2}_l\d+)?$)");
    return shape == Shape{0} && RE2::PartialMatch(name, kWeight);
}

std::optional<Finding> findingOfPlaceholders(const TensorTable& tensors, const fs::path& file) {
    std::vector<std::string> names;
    bool isCertain = false;
    for (const Tensor& tensor : tensors) {
        const Shape& shape = tensor.weights().shape();
        if (shape != Shape{0} || isBiasOfEmptyLayer(tensors, tensor.name)) continue;
        const bool isWeight = isPlaceholderWeight(tensor.name, shape);
        if (isWeight || mayBePlaceholder(tensor)) names.push_back(tensor.name);
        isCertain = isCertain || isWeight;
    }
    if (names.empty()) return std::nullopt;
    constexpr std::string_view kAdvice = "The weights are in the global_step folder of that run: open that.";
    if (isCertain) {
        const std::string message = fmt::format("{} holds ZeRO-3's empty placeholders in place of {}. {}",
                                                file.string(), listNames(names, 3), kAdvice);
        return Finding(Code::Placeholders, message, file, std::move(names)).withRemedy(Remedy::AllowDamage);
    }
    const std::string message =
        fmt::format("{} holds no elements for {}. If the model has some, ZeRO-3 saved placeholders. {}",
                    file.string(), listNames(names, 3), kAdvice);
    return Finding(Code::Placeholders, message, file, std::move(names)).asWarning();
}

void reportPlaceholders(Reading& reading, const TensorTable& tensors, const fs::path& file) {
    const std::optional<Finding> finding = findingOfPlaceholders(tensors, file);
    if (finding && finding->blocksExport) {
        reading.distrust(*finding);
    } else if (finding) {
        reading.report(*finding);
    }
}

}  // namespace lens
