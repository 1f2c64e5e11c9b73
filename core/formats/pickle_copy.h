// Values go from one pickle into another as records: nothing that they name is looked up or called here.

#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/formats/pickle.h"
#include "core/formats/pickle_writer.h"

namespace lens::pickle {

/// Decides which values of one pickle are data: plain values, tensors, and instances of classes. A call of a
/// function is not, as loading it would do something.
class Survey {
public:
    /// What keeps the value from being copied, as "a call of os.system"; nothing if it is data.
    std::optional<std::string> obstacleIn(Value value, bool mayHoldParameters);

    /// Of all values that were found to be data.
    const std::vector<Value>& tensors() const { return tensors_; }
    /// Those that `torch.load` accepts only from a file that it is told to trust.
    const std::set<std::string>& classes() const { return classes_; }

private:
    std::unordered_set<NodeId> accepted_;
    std::vector<Value> tensors_;
    std::set<std::string> classes_;
    int64_t visits_ = 0;
};

/// Writes values again. What they share, they share in the copy too.
class Copier {
public:
    /// Their data lies outside the pickle, so the caller writes them: whole tensors, of values that a Survey
    /// accepted, or else each storage, of any value.
    struct Hooks {
        std::function<void(Value tensor)> writeTensor;
        std::function<void(Value persistentId)> writeStorage;
    };

    Copier(Writer& writer, Hooks hooks) : writer_(writer), hooks_(std::move(hooks)) {}

    /// Throws Malformed for what it cannot write as it was.
    void copy(Value value);

private:
    void create(Value value);
    void fill(Value value);

    Writer& writer_;
    Hooks hooks_;
    std::unordered_map<NodeId, uint32_t> slots_;
    int depth_ = 0;
};

}  // namespace lens::pickle
