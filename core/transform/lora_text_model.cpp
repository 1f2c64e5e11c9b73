#include "core/transform/lora_text_model.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/model_config.h"

namespace lens {

TextModel::TextModel(TargetModel whole, bool isWholeWanted)
    : whole_(std::move(whole)),
      isWholeWanted_(isWholeWanted),
      modules_{{"model", parentOf(parentOf(whole_.architecture->embedding))},
               {"lm_head", parentOf(whole_.architecture->head)}} {}

std::optional<TextModel> TextModel::of(const TargetModel& target, const std::vector<LoraItem>& run) {
    const Json basesConfig = configOf(*target.base);
    const std::string textType = typeIn(member(basesConfig, "text_config"));
    const ArchitecturePtr whole = architectureNamedIn(basesConfig);
    if (textType.empty() || !whole || whole->embedding.empty() || whole->head.empty()) return std::nullopt;
    const bool isWholeWanted = typeIn(target.config) == typeIn(basesConfig);
    if (!isWholeWanted && typeIn(target.config) != textType) return std::nullopt;

    TargetModel bases{.config = basesConfig, .base = target.base};
    bases.architecture = whole;
    TextModel text(std::move(bases), isWholeWanted);
    const bool isOfIt = std::ranges::any_of(run, [&](const LoraItem& entry) {
        const std::string& name = entry.name.merged;
        return entry.name.isFactor() && (!isWholeWanted || text.inWhole(name) != name);
    });
    return isOfIt ? std::optional(std::move(text)) : std::nullopt;
}

std::string TextModel::inWhole(const std::string& name) const {
    const Architecture& whole = *whole_.architecture;
    if (whole.hasPlaceFor(name)) return name;
    for (const auto& [own, wholes] : modules_) {
        if (!isUnder(name, own)) continue;
        if (std::string moved = wholes + name.substr(own.size()); whole.hasPlaceFor(moved)) return moved;
    }
    return name;
}

StateDict TextModel::basesTensors(const ShapesByName& run) const {
    ShapesByName shown;
    for (const auto& [name, shape] : run)
        shown.emplace(whole_.architecture->spelling.live(inWhole(name)).name, shape);

    StateDict tensors;
    for (Item& item : whole_.baseSpelledLike(shown)) {
        const auto holdsIt = [&](const auto& module) { return isUnder(item.name, module.second); };
        const auto module = std::ranges::find_if(modules_, holdsIt);
        if (module != modules_.end()) item.name = module->first + item.name.substr(module->second.size());
        if (module != modules_.end() || isWholeWanted_) tensors.push_back(std::move(item));
    }
    return tensors;
}

}  // namespace lens
