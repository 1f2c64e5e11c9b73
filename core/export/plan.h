#pragma once

#include "core/export/evidence.h"
#include "core/export/package.h"
#include "core/export/shards.h"

namespace lens {

/// Where an export goes, and in what form.
struct ExportTarget {
    fs::path folder;
    bool isSingleFile = false;
    const OutputFormat* format = nullptr;
    std::shared_ptr<const Package> package;
};

/// Everything that an export will write. The same inputs and options always give the same plan.
struct ExportPlan {
    ExportOptions options;
    ExportInputs inputs;
    ExportTarget target;
    Evidence evidence;
    std::vector<std::string> history;  // the transforms' descriptions
    std::vector<Shard> shards;
    std::vector<SideFile> sideFiles;
    std::string entryFile;  // what a loader opens first: the index, or the only shard
    std::string loadingCode;
    std::string purpose;
    std::vector<ExportedTie> ties;
    Findings findings;

    bool hasReceipt() const { return !target.package->receiptKind().empty(); }
    /// Exporting into the checkpoint's own folder finds the tokenizer in its place already.
    bool findsInPlace(const SideFile& file) const { return file.copyOf == target.folder / file.name; }
    /// With the size that the receipt has if no proof fails.
    ExportContents contents() const;
};

/// Reads configs, the base's headers and at most a few samples, and writes nothing. Throws if the export
/// cannot be done.
ExportPlan planExport(const CheckpointPtr& checkpoint, ExportOptions options, Job& job);

/// The second half of that: from the tensors to write, however they were made, to files.
ExportPlan planFiles(ExportInputs inputs, ExportOptions options, Draft draft);

}  // namespace lens
