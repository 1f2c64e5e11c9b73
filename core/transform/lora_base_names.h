#pragma once

#include "core/transform/lora_text_model.h"

namespace lens {

/// Matches a base's names with a LoRA run's. Where the table cannot translate a class, a right base may still
/// spell a weight otherwise, so that its absence proves nothing against the base.
class BaseNames {
public:
    BaseNames(const TargetModel& target, const std::vector<LoraItem>& run, const LoraConfig& config);

    /// The base's tensors, as the run spells them. Hands them over, so call it once.
    StateDict takeTensors() { return std::move(tensors_); }

    /// Of a name as the run spells it.
    std::string exportedName(const std::string& name) const {
        return text_ ? text_->exportedName(name) : name;
    }

    /// Whether the run has the whole model, and the base's tensors that it spells otherwise were left out.
    bool runStandsAlone() const { return runStandsAlone_; }

    /// Whether the base may hold the untrained form of this trained tensor under another name, which a loader
    /// could then prefer.
    bool mayHide(const LoraName& trained) const;

    [[noreturn]] void throwNotInBase(const std::string& name) const;

private:
    const TargetModel& target_;
    std::optional<TextModel> text_;
    StateDict tensors_;
    bool isUntranslated_ = false;
    bool isRunWhole_ = false;
    bool runStandsAlone_ = false;
};

}  // namespace lens
