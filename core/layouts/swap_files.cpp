#include "core/layouts/swap_files.h"

#include "core/base/checked.h"
#include "core/formats/container.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

fs::path swapFolderOf(const ModelPart& part, const RankSet& ranks, int rank) {
    const fs::path node = ranks.file(rank)->path.parent_path();
    const fs::path swapped = node / "offloaded_tensors";
    if (part.reading.checkpoint().grid.worldSize() != part.reading.checkpoint().grid.data) {
        throw Error("{} numbers its folders by global rank, whose order under model parallelism no file "
                    "records. NVMe "
                    "offload is supported with data parallelism only.",
                    swapped.string());
    }
    int earlierOnNode = 0;
    int onNode = 0;
    for (const RankFile& file : part.files.all()) {
        if (file.role != RankFile::Role::Optimizer || file.path.parent_path() != node) continue;
        ++onNode;
        earlierOnNode += file.rank < rank ? 1 : 0;
    }
    const bool nodeLocal = member(member(part.model.config, "checkpoint"), "use_node_local_storage") == true;
    const fs::path own = swapped / fmt::format("rank{:02}", nodeLocal ? earlierOnNode : rank);
    // Before 0.18 there are no subfolders, so the files are one rank's, and only then do we know whose.
    return isFolder(own) || onNode > 1 || !isOlderThan(part.model.version, {0, 18, 0}) ? own : swapped;
}

}  // namespace

SourcePtr readSwapFile(const ModelPart& part, const RankSet& ranks, int rank, const FlatShard& shard,
                       State state, int64_t length) {
    const SourcePtr& placeholder = shard.states[state];
    if (!placeholder) return nullptr;
    const std::string name = fmt::format(
        "{}{}.tensor.swp", state == State::Weights ? "" : fmt::format("{}-", nameOf(state)), shard.swapId);
    fs::path path = ranks.file(rank)->path;
    try {
        if (!isPlainName(name))
            throw Error("{} names a swap file outside its folder. Do not trust this checkpoint.",
                        path.string());
        path = swapFolderOf(part, ranks, rank) / name;
        const InputFilePtr file = part.reading.open(path);
        const int64_t bytes = checkedMultiply(length, sizeOf(placeholder->dtype()));
        if (file->size() < bytes) throwTruncated(*file, fmt::format("its sub-group needs {}", bytes));
        part.reading.list({.path = path, .role = "NVMe swap file", .rank = rank, .isRaw = true});
        return stored(StoredTensor::contiguous(std::make_shared<Storage>(file, name, Range{0, bytes}),
                                               placeholder->dtype(), {length}));
    } catch (const Error& error) {
        return missing(part.reading.lose("damaged-file", error.what(), path), placeholder->dtype(), {length});
    }
}

}  // namespace lens
