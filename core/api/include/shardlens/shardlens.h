#pragma once

/// Reads DeepSpeed and FSDP checkpoints into libtorch tensors, with no Python. This header is the whole
/// public interface.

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

/// A problem, or something else worth telling.
struct Finding {
    enum class Severity { Note, Warning, Error };

    Severity severity = Severity::Note;
    std::string code;  ///< as in the manual's list of codes
    std::string message;
    std::filesystem::path file;
    std::vector<std::string> tensors;
};

/// Every Error that the library throws is one of these.
class Failure : public Error {
public:
    explicit Failure(const Finding& finding)
        : Error(finding.message), finding_(std::make_shared<const Finding>(finding)) {}

    const Finding& finding() const { return *finding_; }

private:
    std::shared_ptr<const Finding> finding_;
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
    /// So does throwing, and that exception is the one that comes out.
    std::function<bool(int64_t doneBytes, int64_t totalBytes)> progress;
};

/// What a checkpoint can hold under one name: its most precise copy, the 16-bit one, and Adam's moments.
enum class State { Weights, Module, ExpAvg, ExpAvgSq };

/// The entries `first`, `first + step` and so on of one axis.
struct Range {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
};

struct ReadOptions {
    State state = State::Weights;
    std::optional<at::ScalarType> dtype;  ///< kFloat, kHalf or kBFloat16; by default as stored
    bool verify = false;       ///< complete every checksum at once, and compare all of the 16-bit copy
    bool allowDamage = false;  ///< a proof that fails only warns
};

/// What an export is of. Each means what the command line's option of that name does.
struct ExportChoices {
    enum class Ties { Auto, Copy, Drop };
    enum class Names { Live, Published };
    enum class Lora { None, Adapter, Merge };
    enum class Fp8 { None, PerChannel, PerBlock };

    State state = State::Weights;
    std::vector<std::string> include;  ///< globs
    std::vector<std::string> exclude;
    std::vector<std::string> stripPrefixes;
    std::string model;
    std::optional<Names> names;
    Ties ties = Ties::Auto;
    Lora lora = Lora::None;
    std::optional<double> loraAlpha;
    std::filesystem::path base;
    bool allowOverflow = false;
    bool allowDamage = false;
    Fp8 fp8 = Fp8::None;  ///< for a model folder; what it leaves out is kBFloat16, whatever the dtype
    /// In place of a model, a checkpoint that DeepSpeed resumes on any number of GPUs.
    bool universal = false;
};

struct ExportResult {
    std::vector<std::filesystem::path> files;  ///< but for the receipt
    std::vector<Finding> findings;
    std::string proofs;  ///< in one sentence: what was proved, and what could not be
};

struct Difference {
    /// Rounded: one side is exactly the other in a narrower dtype.
    enum class Status { Changed, Rounded, OnlyInFirst, OnlyInSecond, OtherShape, Unreadable };

    std::string name;
    Status status = Status::Changed;
    int64_t differing = 0;  ///< elements
    double largest = 0;
    double relative = 0;  ///< the norm of the difference over the first tensor's
};

struct Diff {
    std::vector<Difference> differences;
    std::vector<Finding> damage;  ///< of either side, since it can hide differences

    bool isEqual() const { return differences.empty() && damage.empty(); }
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
    /// Damage, and anything else that a user should be told: what opening found, and after that what
    /// the reads and exports so far have found.
    std::vector<std::string> warnings() const;
    /// The same as data, and with the notes.
    std::vector<Finding> findings() const;
    /// Those that were saved for a tensor. The 16-bit copy counts only where it is other data than the
    /// weights.
    std::vector<State> statesOf(const std::string& name) const;

    /// The most precise copy that was saved, cast to kFloat, kHalf or kBFloat16. Integers, bools and
    /// quantized codes stay as they are.
    at::Tensor read(const std::string& name, at::ScalarType dtype = at::kFloat) const;
    /// The whole state dict. Tied names share one tensor.
    std::map<std::string, at::Tensor> readAll(at::ScalarType dtype = at::kFloat) const;
    /// Reads only those ranges of the first axes, and all of the other axes.
    at::Tensor readPart(const std::string& name, const std::vector<Range>& ranges,
                        const ReadOptions& options = {}) const;
    /// Every tensor that has the chosen state.
    std::map<std::string, at::Tensor> readStateDict(const ReadOptions& options = {}) const;

    /// Streams to a folder, or to one .safetensors or .bin file, and returns the files that it wrote, but
    /// for the receipt. Throws if the inputs fail their checksums or another proof.
    std::vector<std::filesystem::path> exportTo(const std::filesystem::path& destination,
                                                const ExportOptions& options = {}) const;
    /// The same, for LoRA, some of the tensors, or another state.
    ExportResult exportChosen(const std::filesystem::path& destination, const ExportChoices& choices,
                              const ExportOptions& options = {}) const;

    /// Reads everything, and returns what it finds, worst first. A sound checkpoint has no errors.
    std::vector<Finding> check() const;
    /// Compares names, shapes and values.
    Diff diff(const std::filesystem::path& other) const;

private:
    struct Opened;
    std::shared_ptr<const Opened> opened_;
};

}  // namespace shardlens

#pragma GCC visibility pop
