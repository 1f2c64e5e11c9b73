// Tensors' values, on their way into a program's own memory.

#pragma once

#include <functional>
#include <span>

#include "core/values/tensor_info.h"

namespace lens {

struct ValuesRequest {
    TensorKey key;
    DType dtype = DType::F32;  // its own, or one that an export could cast it to
    int64_t bytes = 0;         // that the asker has room for, which must be just enough
};

struct ReadOptions {
    /// What the asker may take the values for. A model is refused if the list of tensors may be incomplete.
    enum class Purpose { Tensors, PartOfModel, WholeModel };

    Purpose purpose = Purpose::Tensors;
    bool verify = false;       // complete every checksum at once, and compare all of the 16-bit copy
    bool allowDamage = false;  // a proof that fails only warns, and a part of an incomplete model is given
};

/// Takes each byte of each request once. It is called on several threads at once, and in no order.
using ValuesSink = std::function<void(int request, int64_t offset, std::span<const std::byte> bytes)>;

}  // namespace lens
