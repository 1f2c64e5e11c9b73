#pragma once

/// Reads DeepSpeed checkpoints into libtorch tensors, with no Python. This header is the whole public
/// interface.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace shardlens {

/// Says which file or tensor, what is wrong, and what to do.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct OpenOptions {
    std::string tag;                                 ///< by default the one that `latest` names
    std::vector<std::filesystem::path> alsoFolders;  ///< other nodes' share of the ranks
    std::filesystem::path tensorParallelRules;
};

struct TensorInfo {
    enum class Kind { Parameter, Frozen, Buffer };

    std::string name;
    std::vector<int64_t> shape;
    at::ScalarType dtype =
        at::ScalarType::Undefined;  ///< as stored; Undefined for one that libtorch 1.13 lacks
    Kind kind = Kind::Parameter;
    std::string tiedTo;  ///< empty unless it shares another name's data
};

struct ExportOptions {
    enum class Format { Safetensors, Bin };

    at::ScalarType dtype = at::kFloat;
    std::optional<Format> format;  ///< by default a single file's extension, else safetensors
    int64_t maxShardBytes = 5'000'000'000;
    bool modelFolder = false;  ///< add the config and the tokenizer
    bool excludeFrozen = false;
    bool overwrite = false;
    bool verify = false;
    /// Called on a worker thread, one call at a time. Returning false cancels the export, which then throws.
    std::function<bool(int64_t doneBytes, int64_t totalBytes)> progress;
};

/// Cheap to copy, and safe to use from several threads. Every function reports failure by throwing Error.
class Checkpoint {
public:
    /// A run, checkpoint or tag folder, a rank's file, or plain weights. Reads no weights.
    explicit Checkpoint(const std::filesystem::path& path, const OpenOptions& options = {});

    /// Nothing for plain weights.
    std::optional<int> stage() const;
    int worldSize() const;
    std::vector<TensorInfo> tensors() const;
    /// Damage, and anything else that a user should be told.
    std::vector<std::string> warnings() const;

    /// The most precise copy that was saved, cast to kFloat, kHalf or kBFloat16. Integers and bools stay as
    /// they are.
    at::Tensor read(const std::string& name, at::ScalarType dtype = at::kFloat) const;
    /// The whole state dict. Tied names share one tensor.
    std::map<std::string, at::Tensor> readAll(at::ScalarType dtype = at::kFloat) const;

    /// Streams to a folder, or to one .safetensors or .bin file, and returns the files that it wrote.
    std::vector<std::filesystem::path> exportTo(const std::filesystem::path& destination,
                                                const ExportOptions& options = {}) const;

private:
    struct Opened;
    std::shared_ptr<const Opened> opened_;
};

}  // namespace shardlens

#pragma GCC visibility pop
