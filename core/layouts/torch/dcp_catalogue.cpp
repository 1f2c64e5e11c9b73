#include "core/layouts/torch/dcp_catalogue.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/limits.h"
#include "core/io/folder.h"
#include "core/layouts/torch/pieces.h"

namespace lens::torch {
namespace {

[[noreturn]] void refuseMegatron(const SaveFolder& save) {
    throw Error(
        Code::UnsupportedLayout,
        "{} is Megatron-Core's torch_dist format. Its layers are stacked, its attention is interleaved "
        "and its names are not a model's, so joining it would give weights that nothing loads. "
        "Convert it with Megatron's own tools.",
        save.path().string())
        .inFile(save.path());
}

bool hasMegatronsFiles(const SaveFolder& save) {
    const fs::path settings = save.find("metadata.json");
    try {
        return isFile(settings) && !member(readJsonFile(settings), "sharded_backend").is_null();
    } catch (const Error&) {
        return isFile(save.find("common.pt"));
    }
}

/// Its objects are keyed like "decoder.layers.mlp._extra_state/shard_0_32".
bool isMegatronsItem(const DcpMetadata::Item& item) {
    return item.key.starts_with("common_state/shard_") ||
           item.key.find("_extra_state/shard_") != std::string::npos;
}

[[noreturn]] void refuseWithoutMetadata(const SaveFolder& save) {
    const fs::path file = save.path() / ".metadata";
    throw Error(
        Code::MissingRank,
        "{} is missing. It alone has the names, shapes and places of the tensors, so none can be read. "
        "It is a hidden file, which a copy of * leaves behind, and it is written last: copy it there, "
        "or use an earlier step if the save did not finish.",
        file.string())
        .inFile(file);
}

std::string describeItem(const DcpMetadata::Item& item) {
    return item.isTensor() ? fmt::format("{} of {}", formatShape(item.shape), item.dtype) : "no tensor";
}

class Union {
public:
    explicit Union(Catalogue& catalogue) : catalogue_(catalogue), all_(catalogue.metadata) {}

    void add(DcpMetadata more, const fs::path& file) {
        const auto firstShape = static_cast<uint32_t>(all_.shapes.size());
        const auto firstFile = static_cast<uint32_t>(all_.files.size());
        all_.shapes.insert(all_.shapes.end(), more.shapes.begin(), more.shapes.end());
        all_.files.insert(all_.files.end(), more.files.begin(), more.files.end());
        catalogue_.namersOfFiles.resize(all_.files.size(), file.filename());
        if (!more.transform.empty()) all_.transform = more.transform;
        for (DcpMetadata::Item& item : more.items) {
            for (DcpMetadata::Chunk& chunk : item.chunks) {
                chunk.corner += firstShape;
                chunk.shape += firstShape;
                chunk.file += firstFile;
            }
            addItem(std::move(item), file);
        }
    }

private:
    void addItem(DcpMetadata::Item item, const fs::path& file) {
        chunks_ += std::ssize(item.chunks);
        if (chunks_ > limits::kChunks) throw Malformed("it is past the limit of {} chunks", limits::kChunks);
        const auto [place, isNew] = places_.try_emplace(item.key, all_.items.size());
        if (isNew) return all_.items.push_back(std::move(item));

        DcpMetadata::Item& known = all_.items[place->second];
        if (known.dtype != item.dtype || known.shape != item.shape) {
            catalogue_.disputes.try_emplace(
                item.key, fmt::format("{} has {}, where an earlier rank has {}", file.filename().string(),
                                      describeItem(item), describeItem(known)));
        }
        if (known.isTensor() == item.isTensor())
            known.chunks.insert(known.chunks.end(), item.chunks.begin(), item.chunks.end());
    }

    Catalogue& catalogue_;
    DcpMetadata& all_;
    std::unordered_map<std::string, size_t> places_;
    int64_t chunks_ = 0;
};

DcpMetadata readOne(Reading& reading, const SavedFile& file) {
    reading.job().throwIfCancelled();
    reading.list({.path = file.path, .role = "metadata", .rank = file.name.rank, .isRaw = true});
    return readDcpMetadata(*reading.open(file.path));
}

std::optional<Finding> findGap(Reading& reading, const SaveFolder& save,
                               const std::vector<SavedFile>& files) {
    int ranks = 0;
    for (const SavedFile& file : save.files) ranks = std::max(ranks, file.name.rank + 1);
    std::vector<bool> isThere(ranks);
    for (const SavedFile& file : files) isThere[file.name.rank] = true;
    std::vector<CheckpointFile> absent;
    for (int rank = 0; rank < ranks; ++rank) {
        if (!isThere[rank])
            absent.push_back(
                {.path = save.path() / FileName{.rank = rank}.text(), .role = "metadata", .rank = rank});
    }
    if (absent.empty()) return std::nullopt;
    return reportAbsent(reading, absent, "each rank saved a metadata file that alone tells what it holds");
}

Catalogue readEachRanks(Reading& reading, const SaveFolder& save, const std::vector<SavedFile>& files) {
    const auto shared = std::ranges::find(files, -1, [](const SavedFile& file) { return file.name.rank; });
    if (shared != files.end()) {
        throw Error(Code::MixedRuns,
                    "{} holds both a .metadata and the ranks' own, such as __0.metadata, so it was saved to "
                    "twice. Remove the metadata of the earlier save.",
                    save.path().string())
            .inFile(save.path());
    }
    Catalogue catalogue{.gap = findGap(reading, save, files), .isOfEachRank = true};
    Union all(catalogue);
    for (const SavedFile& file : files) all.add(readOne(reading, file), file.path);
    return catalogue;
}

}  // namespace

Catalogue readCatalogue(Reading& reading, const SaveFolder& save) {
    if (hasMegatronsFiles(save)) refuseMegatron(save);
    const std::vector<SavedFile> files = save.filesOf(FileName::Role::Metadata);
    if (files.empty()) refuseWithoutMetadata(save);
    const bool isShared = files.size() == 1 && files[0].name.rank < 0;
    Catalogue catalogue =
        isShared ? Catalogue{readOne(reading, files[0])} : readEachRanks(reading, save, files);
    catalogue.namersOfFiles.resize(catalogue.metadata.files.size(), ".metadata");

    if (std::ranges::any_of(catalogue.metadata.items, isMegatronsItem)) refuseMegatron(save);
    if (!catalogue.metadata.transform.empty()) {
        throw Error(
            Code::UnsupportedLayout,
            "The items in {} are compressed or otherwise transformed, by {}. Load the checkpoint with "
            "torch, and save it without that extension.",
            save.path().string(), catalogue.metadata.transform)
            .inFile(save.path());
    }
    return catalogue;
}

}  // namespace lens::torch
