#include "core/layouts/deepspeed/swap_files.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/formats/container.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

fs::path swapFolderOf(const ModelRank& rank, const fs::path& nodeFolder, int dataRank) {
    fs::path swapped = nodeFolder / "offloaded_tensors";
    if (rank.run.grid.models.size() > 1) {
        throw Error(Code::UnsupportedLayout,
                    "{} numbers its folders by global rank, whose order under model parallelism "
                    "no file records. NVMe offload is supported with data parallelism only.",
                    swapped.string());
    }
    const std::vector<int>& onNode = rank.run.ranksByNode.at(nodeFolder);
    const auto earlierOnNode = std::ranges::lower_bound(onNode, dataRank) - onNode.begin();
    const bool nodeLocal = member(member(rank.model.config, "checkpoint"), "use_node_local_storage") == true;
    fs::path own = swapped / fmt::format("rank{:02}", nodeLocal ? earlierOnNode : dataRank);
    // Before 0.18 there are no subfolders, so only with one rank on the node is it known whose the files are.
    if (!isFolder(own) && onNode.size() <= 1 && isOlderThan(rank.model.version, {0, 18, 0})) return swapped;
    return own;
}

std::string swapFileName(const FlatShard& shard, State state) {
    if (state == State::Weights) return fmt::format("{}.tensor.swp", shard.swapId);
    return fmt::format("{}-{}.tensor.swp", nameOf(state), shard.swapId);
}

}  // namespace

SourcePtr readSwapFile(const ModelRank& rank, const fs::path& optimizerFile, int dataRank,
                       const FlatShard& shard, State state, int64_t length) {
    if (!shard.states[state]) return nullptr;
    const DType dtype = shard.states[state]->dtype();  // the empty placeholder still has it
    const std::string name = swapFileName(shard, state);
    fs::path path = optimizerFile;  // to be blamed until the swap file's is known
    try {
        if (!isPlainName(name)) {
            throw Error(Code::DamagedFile,
                        "{} names a swap file outside its folder. Do not trust this checkpoint.",
                        path.string());
        }
        path = swapFolderOf(rank, optimizerFile.parent_path(), dataRank) / name;
        const InputFilePtr file = rank.reading.open(path);
        const int64_t bytes = checkedMultiply(length, sizeOf(dtype));
        if (file->size() < bytes) throwTruncated(*file, fmt::format("its sub-group needs {}", bytes));
        rank.reading.list({.path = path, .role = "NVMe swap file", .rank = dataRank, .isRaw = true});
        const auto storage = std::make_shared<Storage>(file, name, Range{0, bytes});
        return stored(StoredTensor::contiguous(storage, dtype, {length}));
    } catch (const Error& error) {
        return missing(rank.reading.lose(damageIn(path, error)), dtype, {length});
    }
}

}  // namespace lens::deepspeed
