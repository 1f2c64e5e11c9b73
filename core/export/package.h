#pragma once

#include <memory>

#include "core/base/crc.h"
#include "core/export/inputs.h"
#include "core/export/shards.h"

namespace lens {

/// An index, config or tokenizer file: new content, or a copy.
struct SideFile {
    std::string name;
    std::string content;
    fs::path copyOf;
    int64_t bytes = 0;
    uint32_t crc = 0;

    static SideFile with(std::string_view name, const std::string& content) {
        return {.name = std::string(name),
                .content = content,
                .bytes = std::ssize(content),
                .crc = crc32Of(content)};
    }
};

/// What a package puts beside the weights.
struct Extras {
    std::vector<SideFile> files;
    Findings findings;
    std::string loadingCode;  // Python; by default, the format's own loader
    std::string purpose;      // "A LoRA adapter, for PEFT."; by default, bare weights
    std::string configLine;
    Findings caveats;
};

/// What the files of an export are called, and what goes with them. This base is a folder of bare weights.
class Package {
public:
    virtual ~Package() = default;

    /// The name of the weights, if they are one file.
    virtual std::string weightsName(const OutputFormat& format) const;
    virtual bool mayBeSharded() const { return true; }
    /// The weights files. If it may be sharded and there are several, they get an index.
    virtual std::vector<Shard> pack(const ExportInputs& inputs, StateDict items, const OutputFormat& format,
                                    int64_t mostBytes) const;
    /// Empty if it gets no receipt. An export replaces an earlier one of its own kind.
    virtual std::string_view receiptKind() const { return "model"; }

    /// Where no receipt tells: whether a file of that name is of an earlier export of this kind, and so must
    /// go.
    virtual bool supersedes(const std::string& name, const OutputFormat& written) const;
    /// Whether a loader would take a file of that name, if it stays in the folder, for a part of the export.
    virtual bool attracts(const std::string& /*name*/) const { return false; }

    virtual Extras extrasFor(const ExportInputs& /*inputs*/, const ExportOptions& /*options*/,
                             const StateDict& /*items*/) const {
        return {};
    }

protected:
    bool isWeightsFile(const std::string& name, const OutputFormat& format) const;
};

/// One file that the user named.
class SingleFile : public Package {
public:
    explicit SingleFile(std::string name) : name_(std::move(name)) {}

    std::string weightsName(const OutputFormat& /*format*/) const override { return name_; }
    bool mayBeSharded() const override { return false; }
    std::string_view receiptKind() const override { return {}; }
    bool supersedes(const std::string& /*name*/, const OutputFormat& /*written*/) const override {
        return false;
    }

private:
    std::string name_;
};

/// One file that the user named, an adapter, a model folder, a universal checkpoint, what DeepSpeed's script
/// writes, or bare weights.
std::shared_ptr<const Package> packageFor(const ExportOptions& options, bool isSingleFile,
                                          bool isForDiffusers);

/// Whether a model is written without some of its tensors.
bool mayLackTensors(const ExportInputs& inputs, const ExportOptions& options);

/// For the purpose of an export; empty unless it merges an adapter.
std::string_view wordsOnMerging(const ExportOptions& options);

}  // namespace lens
