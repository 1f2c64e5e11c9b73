#include "core/formats/pickle_writer.h"

#include <fmt/core.h>

#include <bit>
#include <utility>

#include "core/formats/bytes.h"
#include "core/formats/storage.h"

namespace lens::pickle {

Writer::Writer() {
    op(Op::Proto);
    appendLittle<uint8_t>(bytes_, 2);
}

Writer& Writer::op(Op code) {
    appendLittle<uint8_t>(bytes_, code);
    return *this;
}

Writer& Writer::integer(int64_t value) {
    if (std::in_range<int32_t>(value)) {
        op(Op::BinInt);
        appendLittle<int32_t>(bytes_, value);
    } else {
        op(Op::Long1);
        appendLittle<uint8_t>(bytes_, sizeof value);
        appendLittle<int64_t>(bytes_, value);
    }
    return *this;
}

Writer& Writer::bigInteger(std::string_view digits) {
    if (!std::in_range<uint8_t>(digits.size())) return counted(Op::Long4, digits);
    op(Op::Long1);
    appendLittle<uint8_t>(bytes_, digits.size());
    bytes_ += digits;
    return *this;
}

Writer& Writer::number(double value) {
    op(Op::BinFloat);
    appendLittle<uint64_t>(bytes_, __builtin_bswap64(std::bit_cast<uint64_t>(value)));
    return *this;
}

Writer& Writer::text(std::string_view value) {
    return counted(Op::BinUnicode, value);
}

Writer& Writer::bytes(std::string_view value) {
    return counted(Op::BinBytes, value);
}

Writer& Writer::counted(Op code, std::string_view value) {
    op(code);
    appendLittle<uint32_t>(bytes_, value.size());
    bytes_ += value;
    return *this;
}

Writer& Writer::global(std::string_view module, std::string_view name) {
    op(Op::Global);
    bytes_ += fmt::format("{}\n{}\n", module, name);
    return *this;
}

Writer& Writer::tuple(const Shape& values) {
    op(Op::Mark);
    for (const int64_t value : values) integer(value);
    return op(Op::Tuple);
}

Writer& Writer::emptyOrderedDict() {
    return global("collections", "OrderedDict").op(Op::EmptyTuple).op(Op::Reduce);
}

Writer& Writer::storage(std::string_view module, std::string_view name, int64_t key, int64_t count) {
    op(Op::Mark).text("storage").global(module, name).text(std::to_string(key)).text("cpu").integer(count);
    return op(Op::Tuple).op(Op::BinPersId);
}

Writer& Writer::tensor(DType dtype, const Shape& shape, int64_t storageKey, Shape strides) {
    if (strides.empty()) strides = StoredTensor::contiguous(nullptr, dtype, shape).strides;
    const DTypeInfo& info = infoOf(dtype);
    const bool typed = !info.torchStorage.empty();
    global("torch._utils", typed ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3").op(Op::Mark);

    storage(typed ? "torch" : "torch.storage", typed ? info.torchStorage : "UntypedStorage", storageKey,
            elementCount(shape) * (typed ? 1 : info.bytes));

    integer(0).tuple(shape).tuple(strides);
    op(Op::NewFalse).emptyOrderedDict();  // requires_grad, backward hooks
    if (!typed) global("torch", info.torchName);
    return op(Op::Tuple).op(Op::Reduce);
}

uint32_t Writer::remember() {
    op(Op::LongBinPut);
    appendLittle<uint32_t>(bytes_, slots_);
    return slots_++;
}

Writer& Writer::recall(uint32_t slot) {
    op(Op::LongBinGet);
    appendLittle<uint32_t>(bytes_, slot);
    return *this;
}

std::string Writer::finish() {
    op(Op::Stop);
    return std::move(bytes_);
}

}  // namespace lens::pickle
