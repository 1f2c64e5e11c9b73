#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/io/input_file.h"

namespace lens {

/// One run of raw bytes in a file.
class Storage {
public:
    /// Finding the start can take a read, which opening must not pay for each of 100,000 storages.
    using Locator = std::function<int64_t(const Storage&)>;

    Storage(InputFilePtr file, std::string name, int64_t bytes, std::optional<uint32_t> crc, Locator locator)
        : file_(std::move(file)),
          name_(std::move(name)),
          bytes_(bytes),
          crc_(crc),
          locator_(std::move(locator)) {}

    Storage(InputFilePtr file, std::string name, Range bytes)
        : file_(std::move(file)), name_(std::move(name)), bytes_(bytes.count), offset_(bytes.first) {}

    virtual ~Storage() = default;

    const InputFile& file() const { return *file_; }
    const std::string& name() const { return name_; }

    /// Where each storage has a zip of its own, these two take a read as well, and so may throw.
    virtual int64_t bytes() const { return bytes_; }
    virtual std::optional<uint32_t> crc() const { return crc_; }

    virtual int64_t offset() const {
        if (offset_ < 0) offset_ = locator_(*this);
        return offset_;
    }

private:
    InputFilePtr file_;
    std::string name_;
    int64_t bytes_;
    std::optional<uint32_t> crc_;
    Locator locator_;
    mutable std::atomic<int64_t> offset_ = -1;
};

using StoragePtr = std::shared_ptr<const Storage>;

/// A strided view that lies wholly inside its storage. Offset and strides count elements.
struct StoredTensor {
    StoragePtr storage;
    DType dtype = DType::F32;
    Shape shape;
    Shape strides;
    int64_t offset = 0;

    static StoredTensor contiguous(StoragePtr storage, DType dtype, Shape shape);

    bool isContiguous() const;

    /// Throws if the view reaches outside the storage, or overlaps itself past the limit.
    void validate() const;
};

struct NamedTensor {
    std::string name;
    StoredTensor tensor;
};

}  // namespace lens
