#pragma once

#include <optional>

#include "core/transform/lora_factors.h"
#include "core/transform/target_model.h"

namespace lens {

/// transformers can load just the language model of a vision-language base. An adapter that was trained so
/// has "model.layers" where the whole has "model.language_model.layers".
class TextModel {
public:
    /// Nothing unless the run is of that kind.
    static std::optional<TextModel> of(const TargetModel& target, const std::vector<LoraItem>& run);

    /// Spelled as the run spells them. The base's other parts are among them only if the export is the whole.
    StateDict basesTensors(const ShapesByName& run) const;
    /// Of a name as the run spells it.
    std::string exportedName(const std::string& name) const { return isWholeWanted_ ? inWhole(name) : name; }

private:
    TextModel(TargetModel whole, bool isWholeWanted);
    std::string inWhole(const std::string& name) const;

    TargetModel whole_;
    bool isWholeWanted_;
    std::vector<std::pair<std::string, std::string>> modules_;  // in the text model, and in the whole
};

}  // namespace lens
