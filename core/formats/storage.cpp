#include "core/formats/storage.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/base/limits.h"

namespace lens {
namespace {

Shape contiguousStrides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;) {
        strides[axis - 1] = checkedMultiply(strides[axis], std::max<int64_t>(shape[axis], 1));
    }
    return strides;
}

}  // namespace

StoredTensor StoredTensor::contiguous(StoragePtr storage, DType dtype, Shape shape) {
    Shape strides = contiguousStrides(shape);
    return {std::move(storage), dtype, std::move(shape), std::move(strides), 0};
}

bool StoredTensor::isContiguous() const {
    int64_t expected = 1;
    for (size_t axis = shape.size(); axis-- > 0;) {
        if (shape[axis] != 1 && strides[axis] != expected) return false;
        expected *= shape[axis];
    }
    return true;
}

void StoredTensor::validate() const {
    if (strides.size() != shape.size() || offset < 0 ||
        std::ranges::any_of(strides, [](int64_t s) { return s < 0; })) {
        throw Malformed("a tensor of shape {} has a negative offset or strides that do not fit it",
                        formatShape(shape));
    }
    if (elementCount(shape) == 0) return;
    int64_t last = offset;
    int64_t places = 1;  // what `expand` repeats is read once, but any other overlap is read again
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        last = checkedAdd(last, checkedMultiply(shape[axis] - 1, strides[axis]));
        if (strides[axis] > 0) places *= shape[axis];
    }
    const int64_t needed = checkedMultiply(checkedAdd(last, 1), sizeOf(dtype));
    if (needed > storage->bytes()) {
        throw Malformed("a tensor of shape {} needs {} bytes of storage {}, which has {}", formatShape(shape),
                        needed, storage->name(), storage->bytes());
    }
    if (places - (last - offset + 1) > limits::kOverlappingElements) {
        throw Malformed("a view of shape {} overlaps itself in more than the limit of {} elements",
                        formatShape(shape), limits::kOverlappingElements);
    }
}

}  // namespace lens
