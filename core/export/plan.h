#pragma once

#include <string>
#include <vector>

#include "core/export/options.h"
#include "core/formats/file_layout.h"

namespace lens {

/// One weights file, with every byte's place.
struct Shard {
    std::string name;
    std::vector<TensorHeader> headers;
    std::vector<Item> items;  // one for each header
    FileLayout layout;

    int64_t dataBytes() const;
};

/// An index, config or tokenizer file: new content, or a copy.
struct SideFile {
    std::string name;  // at most one folder deep
    std::string content;
    fs::path copyOf;
    int64_t bytes = 0;
};

/// Everything that an export will write. The same inputs and options always give the same plan.
struct ExportPlan {
    struct File {
        std::string name;
        int64_t bytes = 0;
    };

    ExportOptions options;
    CheckpointPtr checkpoint;
    CheckpointPtr base;
    fs::path folder;
    bool isSingleFile = false;
    std::vector<Shard> shards;
    std::vector<SideFile> sideFiles;
    std::string entryFile;  // what a loader opens first: the index, or the only shard
    std::string recipe;     // whatever else decides the bytes, for telling plans apart
    /// For every name in the checkpoint that is exported or dropped as a tie, its final name.
    std::unordered_map<std::string, std::string> finalNames;
    std::string loadingCode;  // Python
    Findings findings;

    std::vector<File> files() const;
    int64_t totalBytes() const;
    int64_t tensorCount() const;
    std::vector<InputFilePtr> inputs() const;
};

/// Reads configs, the base's headers and at most a few samples, and writes nothing. Throws if the export
/// cannot be done.
ExportPlan planExport(CheckpointPtr checkpoint, ExportOptions options, Job& job);

}  // namespace lens
