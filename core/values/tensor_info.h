// What is known of a tensor without reading it, and how a question names one.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/shape.h"

namespace lens {

enum class TensorKind { Parameter, Frozen, Buffer };

/// What a checkpoint can hold under one name. Weights is the most precise copy that was saved.
enum class State { Weights, Module, ExpAvg, ExpAvgSq };
inline constexpr std::array kStates{State::Weights, State::Module, State::ExpAvg, State::ExpAvgSq};
/// What the optimizer keeps of a tensor.
inline constexpr std::array kOptimizerStates{State::Weights, State::ExpAvg, State::ExpAvgSq};

std::string_view nameOf(TensorKind kind);
std::string_view nameOf(State state);

/// Whether a request for another dtype applies: integers, bools, and quantized codes and scales stay as they
/// are.
inline bool isCastable(DType dtype, bool isQuantized) {
    return isFloating(dtype) && !isQuantized;
}

/// One array of numbers in a checkpoint.
struct TensorKey {
    std::string name;
    State state = State::Weights;
    std::optional<int> copy;  // of the weights, among those that other ranks keep
    std::vector<Pick> picks;  // for only a part of it: one for each axis
};

struct TensorForm {
    Shape shape;
    DType dtype = DType::F32;
    bool isLost = false;  // wholly or in part

    int64_t count() const { return elementCount(shape); }
};

struct TensorInfo {
    struct SavedState {
        DType dtype = DType::F32;
        bool isLost = false;
    };

    std::string name;
    std::string owner;  // of an alias: the name whose data it shares
    Shape shape;
    TensorKind kind = TensorKind::Parameter;
    int group = -1;
    bool isMaster = false;  // the weights are the optimizer's, not the model's own
    bool isQuantized = false;
    /// The weights always; the 16-bit copy only where it is other data.
    std::array<std::optional<SavedState>, kStates.size()> states;

    bool isAlias() const { return !owner.empty(); }
    bool has(State state) const { return states[static_cast<size_t>(state)].has_value(); }
    /// Of a state that it has.
    TensorForm formOf(State state) const;

    DType dtype() const { return states[0]->dtype; }
    bool isLost() const { return states[0]->isLost; }
    int64_t count() const { return elementCount(shape); }
    int64_t bytes() const { return count() * sizeOf(dtype()); }

    DType dtypeWhenCastTo(DType wanted) const { return isCastable(dtype(), isQuantized) ? wanted : dtype(); }

    /// "tied", "frozen", "LoRA" and the like.
    std::vector<std::string> marks() const { return marksWith("tied"); }
    /// The same, with "tied to embed.weight".
    std::vector<std::string> marksInFull() const { return marksWith("tied to " + owner); }

private:
    std::vector<std::string> marksWith(const std::string& tied) const;
};

/// What one file stores of some tensors.
struct FileShare {
    static constexpr size_t kMostNamed = 3;

    int64_t elements = 0;
    std::vector<int> firstTensors;  // enough to tell none, one, two and many apart
};

/// What one file stores of one tensor.
struct Slice {
    int tensor = 0;
    DType dtype = DType::F32;
    int64_t first = 0;  // flat indices; a column slice holds only `count` of those from first to last
    int64_t last = 0;
    int64_t count = 0;
};

}  // namespace lens
