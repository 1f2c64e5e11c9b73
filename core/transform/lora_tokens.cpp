#include "core/transform/lora_tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/transform/lora_sums.h"

namespace lens {
namespace {

void requireRoomFor(const TrainedTokens& tokens, const Item& weight) {
    const Shape& shape = weight.source->shape();
    const Shape& rows = tokens.entry->item.source->shape();
    const auto isRow = [&](int64_t index) { return index >= 0 && index < shape[0]; };
    if (shape.size() == 2 && shape[1] == rows[1] && std::ranges::all_of(tokens.indices, isRow)) return;
    throw Error(
        Code::WrongBase,
        "The trained tokens ({}) do not fit {}, of the shape {}. Supply the base that they were trained on.",
        formatShape(rows), weight.name, formatShape(shape));
}

/// PEFT runs a head that has trainable tokens without its bias, at least up to 0.20.0.
void settleBiasOf(const Item& head, BaseModel& model, const LoraConfig& config, Findings& findings) {
    const Item* bias = model.find(parentOf(head.name) + ".bias");
    if (bias == nullptr) return;
    const bool wasLeftOut = config.isOlderThan("0.20.1");
    const std::string message = fmt::format(
        "PEFT up to 0.20.0 ignores {} when tokens are trainable. {}", bias->name,
        wasLeftOut ? "The run learnt without it, so the merged model has zeros there."
                   : "The run's release is later, so it is kept; compare the merged model with the adapter.");
    findings.push_back({Code::IgnoredBias, message, {}, {bias->name}});
    if (!wasLeftOut) return;

    const SourcePtr ignored = bias->source;
    const SourcePtr nothing = zeros(ignored->dtype(), ignored->shape());
    for (Item& item : model.items()) {
        if (item.source == ignored) item.source = nothing;
    }
}

}  // namespace

std::vector<Item*> takersOf(const TrainedTokens& tokens, const std::vector<TrainedTokens>& all,
                            BaseModel& model) {
    const auto hasOwnRows = [&all](const Item& item) {
        return std::ranges::any_of(all, [&](const TrainedTokens& other) {
            return !other.followsInput && other.entry->name.merged == item.name;
        });
    };
    const Item* weight = model.find(tokens.entry->name.merged);
    std::vector<Item*> takers;
    if (weight == nullptr) return takers;
    for (Item& item : model.items()) {
        if (&item == weight || (tokens.isInput && item.source == weight->source && !hasOwnRows(item)))
            takers.push_back(&item);
    }
    return takers;
}

void mergeTokens(BaseModel& model, const std::vector<TrainedTokens>& all, const LoraConfig& config,
                 Findings& findings) {
    std::set<const Item*> done;
    for (const TrainedTokens& tokens : all) {
        const Item& rows = tokens.entry->item;
        const Item& weight = model.adaptable(tokens.entry->name.merged);
        if (done.contains(&weight)) continue;
        requireRoomFor(tokens, weight);
        const SourcePtr merged = withRows(weight.source, tokens.indices, rows.source);
        for (Item* taker : takersOf(tokens, all, model)) {
            taker->source = merged;
            taker->addends.push_back(rows.origin);
            done.insert(taker);
            settleBiasOf(*taker, model, config, findings);
        }
    }
}

}  // namespace lens
