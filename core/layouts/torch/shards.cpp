// No file gives a tensor's shape or the number of ranks. A tensor is as large as its boxes reach.

#include "core/layouts/torch/shards.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/checked.h"
#include "core/formats/container.h"
#include "core/formats/safetensors.h"
#include "core/layouts/torch/completeness.h"
#include "core/layouts/torch/pieces.h"

namespace lens::torch {
namespace {

struct ShardedTensor {
    DType dtype = DType::F32;
    Shape shape;
    std::shared_ptr<Pieces> pieces = std::make_shared<Pieces>();
    Shape lastCorner;  // of the box of the highest rank that has one
    int lastRank = 0;
    int part = 0;
    int boxes = 0;
    std::string dispute;
};

class ShardUnion {
public:
    void add(const SavedFile& file, const InputFilePtr& input, bool isOnlyRank) {
        if (detectContainer(*input) != Container::Safetensors) throw Malformed("it is no safetensors file");
        const SafetensorsImage image = readSafetensorsImage(input, 0);
        const std::map<std::string, Shape> corners = cornersIn(image);
        for (const auto& [name, box] : image.tensors) {
            const auto corner = corners.find(name);
            if (corner == corners.end()
                    ? !isOnlyRank
                    : corner->second.size() != box.shape.size() && elementCount(box.shape) > 0)
                throw Malformed("it does not record where its piece of {} belongs", name);
        }
        for (const auto& [name, box] : image.tensors) {
            const auto corner = corners.find(name);
            addBox(file, name, corner != corners.end() ? corner->second : Shape(box.shape.size()), box);
        }
    }

    /// The files that ranks seem to lack: a part's tensors have fewer boxes than those of a part that more
    /// ranks wrote. Otherwise a rank may well write only some parts.
    std::vector<FileName> absentFiles(const std::vector<SavedFile>& files) const {
        std::map<int, std::set<int>> ranksOfPart;
        for (const SavedFile& file : files) ranksOfPart[file.name.part].insert(file.name.rank);
        std::map<int, int> mostBoxes;
        for (const auto& [name, tensor] : tensors)
            mostBoxes[tensor.part] = std::max(mostBoxes[tensor.part], tensor.boxes);
        const int fullest = std::ranges::max_element(ranksOfPart, {}, [&](const auto& part) {
                                return mostBoxes[part.first];
                            })->first;

        const std::set<int>& allRanks = ranksOfPart[fullest];
        std::vector<FileName> absent;
        for (int part = 1; part <= files[0].name.count && absent.size() < kMostListed; ++part) {
            if (mostBoxes[part] == mostBoxes[fullest] || !std::ranges::includes(allRanks, ranksOfPart[part]))
                continue;
            for (const int rank : allRanks) {
                if (!ranksOfPart[part].contains(rank))
                    absent.push_back({FileName::Role::Shard, rank, part, files[0].name.count});
            }
        }
        return absent;
    }

    static constexpr size_t kMostListed = 10'000;

    std::map<std::string, ShardedTensor, decltype(&naturalLess)> tensors{naturalLess};

private:
    void addBox(const SavedFile& file, const std::string& name, const Shape& corner,
                const StoredTensor& box) {
        const auto [place, isNew] = tensors.try_emplace(name, ShardedTensor{box.dtype, Shape(corner.size())});
        ShardedTensor& tensor = place->second;
        if (box.dtype != tensor.dtype || corner.size() != tensor.shape.size()) {
            tensor.dispute =
                fmt::format("{} has it in another dtype or number of dimensions than an earlier file",
                            file.path.filename().string());
            return;
        }
        // An empty box starts where its tensor ends.
        for (size_t axis = 0; axis < corner.size() && box.shape.size() == corner.size(); ++axis)
            tensor.shape[axis] = std::max(tensor.shape[axis], checkedAdd(corner[axis], box.shape[axis]));
        tensor.pieces->add(corner, stored(box));
        tensor.lastCorner = corner;
        tensor.lastRank = file.name.rank;
        tensor.part = file.name.part;
        ++tensor.boxes;
    }
};

void requireOneCount(const SaveFolder& save, const std::vector<SavedFile>& files) {
    for (const SavedFile& file : files) {
        if (file.name.count == files[0].name.count) continue;
        throw Error(Code::MixedRuns,
                    "{} holds shards of two saves, {} and {}. Move those of the earlier one away.",
                    save.path().string(), files[0].name.text(), file.name.text())
            .inFile(save.path());
    }
}

CheckpointFile listedShard(const SaveFolder& save, const FileName& name) {
    return {.path = save.find(name.text()), .role = "model shard", .rank = name.rank};
}

/// Up to the highest rank, by whether their rank wrote any other.
struct Unwritten {
    std::vector<CheckpointFile> ofSkippedRanks;
    std::vector<fs::path> ofOtherRanks;
};

Unwritten unwrittenFiles(const SaveFolder& save, const std::vector<SavedFile>& files) {
    std::map<int, std::set<int>> partsOfRank;
    for (const SavedFile& file : files) partsOfRank[file.name.rank].insert(file.name.part);
    Unwritten unwritten;
    size_t listed = 0;
    for (int rank = 0; rank <= files.back().name.rank; ++rank) {
        const std::set<int>& parts = partsOfRank[rank];
        for (int part = 1; part <= files[0].name.count && listed < ShardUnion::kMostListed; ++part) {
            if (parts.contains(part)) continue;
            ++listed;
            const CheckpointFile file =
                listedShard(save, {FileName::Role::Shard, rank, part, files[0].name.count});
            if (parts.empty()) unwritten.ofSkippedRanks.push_back(file);
            if (!parts.empty()) unwritten.ofOtherRanks.push_back(file.path);
        }
    }
    return unwritten;
}

void distrustAbsent(Reading& reading, const std::vector<CheckpointFile>& absent, std::string_view expectation,
                    Findings& faults) {
    if (absent.empty()) return;
    faults.push_back(reportAbsent(reading, absent, expectation));
    reading.distrust(faults.back());
}

}  // namespace

SavedState readShards(Reading& reading, const SaveFolder& save, const fs::path& configFile) {
    const std::vector<SavedFile> files = save.filesOf(FileName::Role::Shard);
    requireOneCount(save, files);
    SavedState state{.ranks = files.back().name.rank + 1};
    ShardUnion all;
    Findings faults;
    for (const SavedFile& file : files) {
        reading.job().throwIfCancelled();
        reading.list(listedShard(save, file.name));
        try {
            all.add(file, reading.open(file.path), /*isOnlyRank=*/state.ranks == 1);
        } catch (const Error& error) {
            faults.push_back(damageIn(file.path, error));
        }
    }
    if (faults.size() == files.size()) throw Error(faults.front());
    for (const Finding& fault : faults) reading.report(blocking(fault));

    const Unwritten unwritten = unwrittenFiles(save, files);
    std::vector<CheckpointFile> absent;
    for (const FileName& name : all.absentFiles(files)) absent.push_back(listedShard(save, name));
    distrustAbsent(reading, absent, "other ranks wrote that part, or that rank wrote others", faults);
    distrustAbsent(reading, unwritten.ofSkippedRanks, "later ranks wrote theirs", faults);

    Joiner joiner(reading, save.path(),
                  faults.empty() ? nullptr : std::make_shared<const Loss>(faults.front()));
    std::vector<Extent> extents;
    for (const auto& [name, tensor] : all.tensors) {
        Entry& entry = state.entries.emplace_back(Entry{{name}});
        if (tensor.dispute.empty()) joiner.join(entry, tensor.dtype, tensor.shape, tensor.pieces);
        if (!tensor.dispute.empty()) joiner.lose(entry, tensor.dtype, tensor.shape, tensor.dispute);
        extents.push_back({name, tensor.shape, tensor.boxes,
                           tensor.lastRank + 1 == state.ranks ? tensor.lastCorner : Shape()});
    }
    const FileName next{FileName::Role::Shard, state.ranks, 1, files[0].name.count};
    if (faults.empty())
        proveShardsComplete(reading, extents, configFile,
                            {save.path() / next.text(), unwritten.ofOtherRanks});
    return state;
}

}  // namespace lens::torch
