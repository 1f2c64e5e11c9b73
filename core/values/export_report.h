#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/finding.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/values/precision.h"
#include "core/values/proof.h"

namespace lens {

/// A choice for `ExportOptions::format`.
struct FormatInfo {
    std::string_view name;           // "bin"
    std::string_view title;          // "pytorch_model.bin"
    bool canTie = false;             // whether several names can load as one tensor
    std::string_view fileExtension;  // the usual one, if the destination is always one file
};

/// What an export writes.
struct ExportContents {
    struct File {
        std::string name;
        int64_t bytes = 0;
    };

    fs::path folder;
    std::string entryFile;  // what a loader opens first: the index, or the only shard
    std::vector<File> files;
    Precision precision;
    int64_t tensorCount = 0;
    std::string loadingCode;  // Python
    std::string purpose;      // one line: what it is, and for whom
    std::string configLine;   // that DeepSpeed needs to resume from a universal checkpoint
    Findings caveats;         // for whoever loads it, and so told last

    /// "146 tensors as bf16", "a universal checkpoint".
    std::string summary() const {
        if (!configLine.empty()) return "a universal checkpoint";
        return plural(tensorCount, "tensor") + " as " + std::string(nameOf(precision));
    }

    int64_t totalBytes() const {
        int64_t bytes = 0;
        for (const File& file : files) bytes += file.bytes;
        return bytes;
    }
};

/// What an export would do. Nothing was written.
struct ExportPreview {
    struct Name {
        std::string name;
        Shape shape;
        DType dtype = DType::F32;
        int file = 0;
        bool isAlias = false;   // of the name before it
        std::string savedName;  // in the checkpoint; empty if it is the same, or the tensor is the base's
    };

    ExportContents contents;
    std::vector<Name> names;               // file by file
    Findings findings;                     // all that the user should know first
    std::map<Precision, int64_t> bytesAs;  // about what it would take in each that it can have
    std::vector<std::string> replaced;
    int64_t replacedBytes = 0;
    std::string replacedExport;       // "an export of step 2,000 in fp32", if a receipt tells
    std::optional<Finding> obstacle;  // why the destination cannot take it
};

/// How an export went.
struct ExportResult {
    /// Only a distributed task, or one of several steps, ends without publishing.
    enum class Outcome { Published, LeftToOtherTasks, AlreadyPublished };

    Outcome outcome = Outcome::Published;
    int64_t shardsWritten = 0;
    int64_t shardsKept = 0;  // from an interrupted run
    int64_t bytesKept = 0;   // that an interrupted run had brought from another machine
    std::vector<std::string> replaced;
    Findings findings;          // those that only writing brought to light
    std::vector<Proof> proofs;  // of an export that this process published
    double seconds = 0;
};

/// One of the checkpoint's ties, under the names that an export gave its two ends.
struct ExportedTie {
    std::string aliasInCheckpoint;
    std::string alias;
    std::string owner;
};

struct ExportReport {
    ExportContents contents;
    ExportResult result;
    std::vector<ExportedTie> ties;
};

}  // namespace lens
