#pragma once

#include "core/export/package.h"
#include "core/export/shards.h"

namespace lens {

/// Where an export goes, and in what form.
struct ExportTarget {
    /// With no package yet. Throws if the destination does not go with the other options.
    static ExportTarget of(const ExportOptions& options);

    fs::path folder;
    bool isSingleFile = false;
    const OutputFormat* format = nullptr;
    std::shared_ptr<const Package> package;
};

/// Which files an export puts where: all that its transaction needs to know.
struct Placement {
    ExportOptions options;
    ExportTarget target;
    std::vector<Shard> shards;
    std::vector<SideFile> sideFiles;
    std::string entryFile;  // what a loader opens first: the index, or the only shard

    bool hasReceipt() const { return !target.package->receiptKind().empty(); }
    /// Exporting into the checkpoint's own folder finds the tokenizer in its place already.
    bool findsInPlace(const SideFile& file) const {
        return !options.isForElsewhere && file.copyOf == target.folder / file.name;
    }
};

}  // namespace lens
