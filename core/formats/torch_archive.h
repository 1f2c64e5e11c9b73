#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/pickle.h"
#include "core/formats/storage.h"

namespace lens {

/// A file written by `torch.save`, as a zip or in the older stream format. Opening reads no tensor data.
class TorchArchive {
public:
    explicit TorchArchive(InputFilePtr file);
    /// One of several zips that lie back to back in a file.
    TorchArchive(InputFilePtr file, Range zip);

    const InputFilePtr& file() const { return file_; }
    pickle::Value root() const { return pickle::rootOf(*pickle_); }

    /// The stem of the name that the file was saved under, where the container records one.
    const std::string& savedName() const { return savedName_; }

    std::vector<StoragePtr> storages() const;

    /// The one that a persistent id names.
    const StoragePtr& storageOf(pickle::Value persistentId) const;

    static bool isTensor(pickle::Value value);

    /// Nothing if the value is no tensor. Throws UnsupportedTensor for sparse, quantized and such.
    std::optional<StoredTensor> tensor(pickle::Value value) const;

    /// A Python attribute that was set on a tensor.
    static pickle::Value attribute(pickle::Value tensor, std::string_view name);

    /// A `torch.Size`, or a sequence of integers.
    Shape shape(pickle::Value value) const;

    /// A number, one of numpy's floats, or the value of a one-element tensor.
    std::optional<double> scalar(pickle::Value value) const;

private:
    struct KeyedStorage {
        std::string_view key;  // the end of the storage's own name
        StoragePtr storage;
    };

    void openZip(Range zip);
    void openLegacy();
    void sortStorages();
    const StoragePtr& storageOf(std::string_view key) const;
    StoredTensor view(pickle::Value arguments, bool namesItsDType) const;

    InputFilePtr file_;
    std::unique_ptr<const pickle::Document> pickle_;
    std::vector<KeyedStorage> storages_;  // by key
    std::string savedName_;
};

/// The file is sound, but this tensor is not a plain strided array.
class UnsupportedTensor : public Malformed {
public:
    using Malformed::Malformed;
};

}  // namespace lens
