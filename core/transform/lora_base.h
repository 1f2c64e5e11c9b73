#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/transform/lora_factors.h"
#include "core/transform/target_model.h"

namespace lens {

/// The model that the adapters are added to, under its final names.
class BaseModel {
public:
    /// The base's tensors, if there is a base, and in their place whatever the run trained.
    static BaseModel assemble(const TargetModel& target, const std::vector<LoraItem>& run,
                              Findings& findings);

    /// Throws if neither the base nor the run has it, or if it is quantized.
    Item& weightOf(const std::string& module);
    StateDict takeItems() { return std::move(items_); }

private:
    explicit BaseModel(const Checkpoint* base) : base_(base) {}

    void addBase(StateDict items);
    void addFromRun(const Item& item, const LoraName& name, Findings& findings);
    /// For a quantized tensor of the run, whose place the base's layer takes.
    void leaveToBase(const Item& item, const LoraName& name) const;
    const Item* embeddingEqualTo(const Item& head) const;
    [[noreturn]] void throwNotInBase(const std::string& name) const;
    Item* find(const std::string& name);
    void add(Item item);

    const Checkpoint* base_;
    StateDict items_;
    std::unordered_map<std::string, size_t> indices_;
    std::unordered_set<std::string> baseLayers_;
    std::unordered_set<std::string> quantizedLayers_;
};

}  // namespace lens
