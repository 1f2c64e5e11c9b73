#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/transform/lora_base_names.h"

namespace lens {

/// The buffer that BART and its kin add to the logits. Its tokens run along a row.
bool isLogitsBias(const Item& item);

/// The model that the adapters were trained on, as the run spells it: the base's tensors, if there is a
/// base, and in their place whatever the run knows better.
class BaseModel {
public:
    /// Starts with the base's tensors. Throws if the run's frozen ones show that it is another model.
    BaseModel(const TargetModel& target, const std::vector<LoraItem>& run, const LoraConfig& config);

    void addFromRun(const LoraItem& entry, Findings& findings);

    Item* find(const std::string& name);
    /// Throws if neither the base nor the run has it, or if it is quantized.
    Item& adaptable(const std::string& name);
    StateDict& items() { return items_; }
    /// Hands the items over, as the exported model names them.
    StateDict finish(const Architecture* architecture);

    /// Whether it has a row for each token, as an embedding or a head has.
    bool spansVocabulary(const std::string& name, const Shape& shape) const;
    bool spansVocabulary(const Item& item) const { return spansVocabulary(item.name, item.source->shape()); }
    /// Whether the run has that tensor, or one that is tied to it.
    bool isFromRun(const std::string& name) const { return standings_.contains(name); }
    /// Null if the base lacks it.
    const Source* inBase(const std::string& name) const;
    bool isQuantized(const std::string& layer) const { return quantizedLayers_.contains(layer); }

private:
    /// Of two candidates for a name, the higher stays.
    enum class Standing { Tied, Frozen, Trained };

    void requireSameWeights(const std::vector<LoraItem>& run) const;
    bool comparesWithBase(const LoraItem& entry) const;
    void replace(const Item& item, const LoraItem& entry, Findings& findings);
    void addUnknownToBase(const Item& item, const LoraItem& entry);
    /// Gives it to the names that the base ties it to as well.
    void placeWithTies(Item item);
    void place(const Item& item, Standing standing);
    /// The other names that the base has for that tensor.
    std::vector<std::string> tiedTo(const std::string& name) const;
    /// For a quantized tensor of the run, whose place the base's layer takes.
    void leaveToBase(const LoraItem& entry) const;
    const Item* embeddingEqualTo(const Item& head) const;
    void add(Item item);

    const Checkpoint* base_;
    BaseNames names_;
    bool keepsTies_;  // for a replaced embedding
    StateDict items_;
    std::unordered_map<std::string, size_t> indices_;
    std::unordered_map<std::string, SourcePtr> baseSources_;
    std::multimap<const Source*, std::string> namesOfSources_;
    std::unordered_map<std::string, Standing> standings_;
    std::unordered_set<std::string> baseLayers_;
    std::unordered_set<std::string> quantizedLayers_;
    std::unordered_set<int64_t> vocabularies_;
};

}  // namespace lens
