#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/shape.h"

namespace lens {

/// One tensor to write. The names need to live only while its file is laid out.
struct TensorHeader {
    std::string_view name;
    std::span<const std::string> aliases;  // only for a format that can tie names
    DType dtype = DType::F32;
    Shape shape;

    int64_t bytes() const { return elementCount(shape) * sizeOf(dtype); }
};

/// Where each tensor's data goes in a weights file, and the framing that goes around it.
struct FileLayout {
    using Write = std::function<void(int64_t offset, std::string_view bytes)>;

    std::vector<int64_t> dataOffsets;  // in the order of the headers
    int64_t fileBytes = 0;

    /// Writes every byte that is not tensor data, given each tensor's CRC.
    std::function<void(std::span<const uint32_t> crcs, const Write& write)> writeFraming;
};

}  // namespace lens
