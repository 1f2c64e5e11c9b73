#include "core/layouts/deepspeed/swap_files.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/formats/container.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"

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

SourcePtr elementsOf(const InputFilePtr& file, DType dtype, int64_t length) {
    const int64_t bytes = checkedMultiply(length, sizeOf(dtype));
    if (file->size() < bytes) throwTruncated(*file, fmt::format("its sub-group needs {}", bytes));
    const auto storage = std::make_shared<Storage>(file, file->path().filename(), Range{0, bytes});
    return stored(StoredTensor::contiguous(storage, dtype, {length}));
}

/// None if the file cannot be read, which is reported with its own state.
std::vector<float> firstValuesOf(const fs::path& folder, const FlatShard& shard, State state,
                                 int64_t length) {
    constexpr int64_t kSampled = 1024;
    if (!shard.states[state]) return {};
    try {
        const SourcePtr source =
            elementsOf(openInput(folder / swapFileName(shard, state)), shard.states[state]->dtype(), length);
        ValueReader reader;
        const auto values = reader.values<float>(*source, {0, std::min(length, kSampled)});
        return {values.begin(), values.end()};
    } catch (const Error&) {
        return {};
    }
}

/// Swap files record nothing, but Adam's moments obey laws that weights do not: the second is never negative,
/// and bounds the square of the first. This is the moment whose file breaks a law that the master's keeps.
std::optional<State> momentSwappedWithMaster(const fs::path& folder, const FlatShard& shard, int64_t length) {
    constexpr float kBound = 1000;  // 53 with the usual betas
    const std::vector<float> master = firstValuesOf(folder, shard, State::Weights, length);
    const std::vector<float> first = firstValuesOf(folder, shard, State::ExpAvg, length);
    const std::vector<float> second = firstValuesOf(folder, shard, State::ExpAvgSq, length);
    if (master.empty() || first.empty() || second.empty()) return std::nullopt;

    const auto negatives = [](const std::vector<float>& values) {
        return std::ranges::count_if(values, [](float value) { return value < 0; });
    };
    const auto outOfBounds = [&](const std::vector<float>& values) {
        int64_t count = 0;
        for (size_t i = 0; i < values.size(); ++i)
            count += values[i] * values[i] > kBound * second[i] ? 1 : 0;
        return count;
    };
    const int64_t many = std::ssize(master) / 8;  // more than padding, which may hold anything
    if (negatives(second) > many && negatives(master) == 0) return State::ExpAvgSq;
    if (outOfBounds(first) > many && outOfBounds(master) == 0) return State::ExpAvg;
    return std::nullopt;
}

void holdMasterAgainstMoments(Reading& reading, const fs::path& master, const FlatShard& shard,
                              int64_t length) {
    const auto moment = momentSwappedWithMaster(master.parent_path(), shard, length);
    if (!moment) return;
    const std::string message =
        fmt::format("{} holds values like Adam's {}, and {} does not: the two were swapped. "
                    "Give each its own name back.",
                    master.string(), nameOf(*moment), swapFileName(shard, *moment));
    reading.distrust({Code::RenamedRank, message, master});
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
        SourcePtr source = elementsOf(rank.reading.open(path), dtype, length);
        rank.reading.list({.path = path, .role = "NVMe swap file", .rank = dataRank, .isRaw = true});
        if (state == State::Weights) holdMasterAgainstMoments(rank.reading, path, shard, length);
        return source;
    } catch (const Error& error) {
        return missing(rank.reading.lose(damageIn(path, error)), dtype, {length});
    }
}

}  // namespace lens::deepspeed
