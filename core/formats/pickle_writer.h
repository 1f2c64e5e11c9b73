#pragma once

#include <string>
#include <string_view>

#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/formats/pickle_opcodes.h"

namespace lens::pickle {

/// Emits protocol 2, in the subset that `torch.load(weights_only=True)` accepts.
class Writer {
public:
    Writer();

    Writer& op(Op code);
    Writer& integer(int64_t value);
    /// From its digits: little-endian, in two's complement.
    Writer& bigInteger(std::string_view digits);
    Writer& number(double value);
    Writer& text(std::string_view value);
    /// The one value that is outside that subset.
    Writer& bytes(std::string_view value);
    Writer& global(std::string_view module, std::string_view name);
    Writer& tuple(const Shape& values);
    Writer& emptyOrderedDict();

    /// The persistent id of `data/<key>`, on the CPU, whose type is that class.
    Writer& storage(std::string_view module, std::string_view name, int64_t key, int64_t count);
    /// A tensor that fills the storage `data/<storageKey>`; with no strides, a contiguous one.
    Writer& tensor(DType dtype, const Shape& shape, int64_t storageKey, Shape strides = {});

    /// Stores the value on top of the stack, and returns the slot to `recall` it from.
    uint32_t remember();
    Writer& recall(uint32_t slot);

    std::string finish();

private:
    Writer& counted(Op code, std::string_view value);

    std::string bytes_;
    uint32_t slots_ = 0;
};

}  // namespace lens::pickle
