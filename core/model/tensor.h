#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/model/source.h"
#include "core/values/tensor_info.h"

namespace lens {

/// Null where a state was not saved.
class States {
public:
    SourcePtr& operator[](State state) { return sources_[static_cast<size_t>(state)]; }
    const SourcePtr& operator[](State state) const { return sources_[static_cast<size_t>(state)]; }

private:
    std::array<SourcePtr, kStates.size()> sources_;
};

/// The same weights, stored again by another rank.
struct Copy {
    enum class Holder {
        PipelineStage,
        TensorParallelRank,
        Replica,    // the last ranks that saved the same boxes
        OtherRank,  // the last rank, which may keep values of its own there
    };

    Holder holder = Holder::PipelineStage;
    int index = 0;
    SourcePtr source;

    std::string label() const;
    /// If it differs, what was taken for the whole tensor is not.
    bool mustBeEqual() const { return holder == Holder::TensorParallelRank || holder == Holder::Replica; }
};

struct Tensor {
    std::string name;
    TensorKind kind = TensorKind::Parameter;
    int group = -1;
    States states;
    std::string owner;  // of an alias: the name whose data it shares
    std::vector<Copy> copies;
    bool inferred = false;  // no file names this master, so an export first proves it against the 16-bit copy
    bool averaged = false;  // a mean of ranks, which need not round to the mean of their 16-bit copies
    bool quantized = false;       // packed codes or their scales, which a cast would ruin
    bool isStoredByName = false;  // tied or not, it has data of its own, so only its bytes can show a tie

    const Source& weights() const { return *states[State::Weights]; }
    bool isAlias() const { return !owner.empty(); }
    /// Whether the 16-bit copy is other data than the weights.
    bool hasSeparateModuleCopy() const {
        return states[State::Module] && states[State::Module] != states[State::Weights];
    }
};

/// Tensors by name, in the order in which they were added.
class TensorTable {
public:
    /// The tensor of that name, added without states if it is new. Invalidates earlier references.
    Tensor& operator[](const std::string& name);

    Tensor* find(const std::string& name);
    const Tensor* find(const std::string& name) const;
    void removeIf(const std::function<bool(const Tensor&)>& unwanted);

    size_t size() const { return tensors_.size(); }
    Tensor& at(size_t index) { return tensors_[index]; }
    const Tensor& at(size_t index) const { return tensors_[index]; }
    auto begin() { return tensors_.begin(); }
    auto end() { return tensors_.end(); }
    auto begin() const { return tensors_.begin(); }
    auto end() const { return tensors_.end(); }

private:
    static constexpr uint32_t kFree = UINT32_MAX;

    /// The slot that has this name's index, or else the free one that would take it.
    size_t slotOf(const std::string& name) const;
    void rebuildSlots();

    std::deque<Tensor> tensors_;
    /// A hash table of indices, at most half full. A standard map would hold every name a second time.
    std::vector<uint32_t> slots_;
};

}  // namespace lens
