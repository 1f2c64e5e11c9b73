#include "core/transform/average.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/base/error.h"
#include "core/transform/lora_names.h"
#include "core/transform/mean.h"

namespace lens {
namespace {

[[noreturn]] void throwMismatch(const std::string& tensor, std::string_view fault) {
    throw Error(Code::CannotAverage, "The steps cannot be averaged: {} {}. Choose steps that match.", tensor,
                fault)
        .onTensors({tensor});
}

void refuseFactors(const StateDict& items) {
    const auto isOfDora = [](const Item& item) {
        return parseLoraName(item.origin->name).role == LoraName::Role::Magnitude;
    };
    if (std::ranges::any_of(items, isOfDora)) {
        throw Error(Code::CannotAverage,
                    "DoRA's steps must be merged before they are averaged, and only PEFT merges DoRA. "
                    "Merge each there, into folders named checkpoint-N, and average those.");
    }
    for (const Item& item : items) {
        if (!parseLoraName(item.name).isFactor() && !parseLoraName(item.origin->name).isFactor()) continue;
        throw Error(
            Code::CannotAverage,
            "{} is a factor of LoRA, and the product of two means is not the mean of the products. Each "
            "step must be merged first.",
            item.origin->name)
            .onTensors({item.origin->name})
            .withRemedy(Remedy::MergeAdapter);
    }
}

/// The step's items in the order of the last step's, which they must match.
std::vector<const Item*> matchedTo(const StateDict& items, const std::string& last, const StepItems& step) {
    std::unordered_map<std::string_view, const Item*> unmatched;
    for (const Item& item : step.items) unmatched.emplace(item.name, &item);
    const auto throwUnlike = [&](const Item& item, std::string_view inStep, std::string_view inLast) {
        throwMismatch(item.name, fmt::format("is {} in {}, but {} in {}", inStep, step.name, inLast, last));
    };

    std::vector<const Item*> matched;
    std::unordered_map<const Source*, const Source*> tiedTo;
    for (const Item& item : items) {
        const auto found = unmatched.extract(item.name);
        if (found.empty()) throwUnlike(item, "absent", "present");
        const Source& theirs = *found.mapped()->source;
        if (theirs.shape() != item.source->shape())
            throwUnlike(item, formatShape(theirs.shape()), formatShape(item.source->shape()));
        if (theirs.dtype() != item.source->dtype())
            throwUnlike(item, nameOf(theirs.dtype()), nameOf(item.source->dtype()));
        if (tiedTo.emplace(item.source.get(), &theirs).first->second != &theirs)
            throwUnlike(item, "a tensor of its own", "tied to another");
        matched.push_back(found.mapped());
    }
    for (const Item& item : step.items) {
        if (unmatched.contains(item.name)) throwUnlike(item, "present", "absent");
    }
    return matched;
}

/// False for what is taken from the last step. Throws for what is neither that nor a plain number.
bool hasMean(const Item& item) {
    const bool isComplex = item.source->dtype() >= DType::C32;
    if (item.origin->quantized || (isComplex && item.origin->kind == TensorKind::Parameter)) {
        throw Error(Code::CannotAverage, "{} is {}, and no mean of that can be written.", item.name,
                    isComplex ? "complex" : "quantized")
            .onTensors({item.name})
            .withRemedy(Remedy::ExcludeTensor);
    }
    return isFloating(item.source->dtype());
}

/// One step that diverged would spoil all the sound ones.
SpoilerListener refusalOfSpoilers(const Item& item,
                                  const std::shared_ptr<const std::vector<std::string>>& steps) {
    if (item.origin->kind == TensorKind::Buffer) return {};
    return [name = item.name, steps](size_t step) {
        throw Error(Code::CannotAverage,
                    "{} holds NaN or Inf in {}, and so would the mean. Leave that step out.", name,
                    (*steps)[step])
            .onTensors({name});
    };
}

}  // namespace

Transform averageWith(std::vector<StepItems> earlier, std::string last, DType dtype) {
    std::string description = fmt::format("average {} steps", earlier.size() + 1);
    auto apply = [earlier = std::move(earlier), last = std::move(last), dtype](StateDict items,
                                                                               Findings& /*findings*/) {
        refuseFactors(items);
        std::vector<std::vector<const Item*>> matched;
        matched.reserve(earlier.size());
        for (const StepItems& step : earlier) matched.push_back(matchedTo(items, last, step));

        const auto names = std::make_shared<std::vector<std::string>>();
        for (const StepItems& step : earlier) names->push_back(step.name);
        names->push_back(last);

        std::map<std::pair<const Source*, DType>, SourcePtr> means;  // so that ties stay ties
        for (size_t i = 0; i < items.size(); ++i) {
            Item& item = items[i];
            std::vector<SourcePtr> sources;
            sources.reserve(matched.size() + 1);
            for (const std::vector<const Item*>& step : matched) sources.push_back(step[i]->source);
            const bool isTheBases = std::ranges::count(sources, item.source) == std::ssize(sources);
            if (isTheBases || !hasMean(item)) continue;
            for (const std::vector<const Item*>& step : matched)
                item.addends.insert(item.addends.end(), step[i]->addends.begin(), step[i]->addends.end());

            sources.push_back(item.source);
            const DType written = item.cast.value_or(dtype);
            SourcePtr& mean = means[{item.source.get(), written}];
            if (!mean) mean = meanOf(std::move(sources), written, refusalOfSpoilers(item, names));
            item.source = mean;
        }
        return items;
    };
    return {std::move(description), std::move(apply)};
}

}  // namespace lens
