#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <fstream>

#include "core/base/error.h"
#include "core/export/plan.h"
#include "core/formats/pickle_json.h"
#include "core/formats/safetensors.h"
#include "core/formats/tensor_walk.h"
#include "core/formats/torch_writer.h"
#include "core/layouts/open.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/service/local/describe.h"
#include "tests/fuzz/answers.h"

namespace lens::testing {
namespace {

struct ScratchFolder {
    ScratchFolder() { fs::create_directories(path); }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() { fs::remove_all(path); }

    fs::path path = fs::temp_directory_path() / fmt::format("shardlens-fuzz-{}", getpid());
};

fs::path saveAs(const std::string& name, std::string_view bytes) {
    static const ScratchFolder folder;
    fs::create_directories((folder.path / name).parent_path());
    std::ofstream(folder.path / name, std::ios::binary) << bytes;
    return folder.path / name;
}

/// An archive of zeros around the pickle, so that mutations are not stopped by its CRC.
std::string archiveAround(std::string_view pickled) {
    const std::vector<int64_t> storages(24, 4096);
    const FileLayout layout = layOutTorchArchive(std::string(pickled), storages);
    std::string bytes(layout.fileBytes, '\0');
    layout.writeFraming(std::vector<uint32_t>(storages.size()), [&](int64_t offset, std::string_view part) {
        bytes.replace(offset, part.size(), part);
    });
    return bytes;
}

void readSome(const std::vector<NamedTensor>& tensors) {
    for (const NamedTensor& named : std::span(tensors).first(std::min<size_t>(tensors.size(), 64)))
        sampleOf(*stored(named.tensor), named.tensor.dtype);
}

void readArchive(std::string_view bytes) {
    const TorchArchive archive(openInput(saveAs("archive.pt", bytes)));
    formatJson(pickle::toJson(archive.root(), 100));
    readSome(findTensors(archive, archive.root()).tensors);
}

std::pair<std::string_view, std::string_view> halvesOf(std::string_view bytes) {
    const size_t split = std::min(bytes.find("@@@@"), bytes.size());
    return {bytes.substr(0, split), bytes.substr(std::min(split + 4, bytes.size()))};
}

void openAndSample(const fs::path& path) {
    Job job({}, {}, 1);
    const CheckpointPtr checkpoint = openCheckpoint(path, {}, job);
    describe(*checkpoint, {}, {}).summary();
    for (const Shard& shard : planExport(checkpoint, {.destination = "out"}, job).shards) {
        for (const ShardEntry& entry : shard.entries)
            sampleOf(*entry.item.source, entry.item.source->dtype());
    }
}

void readCheckpoint(std::string_view bytes) {
    const auto [module, optimizer] = halvesOf(bytes);
    const bool isStage3 = optimizer.find("fp32_flat_groups") != std::string_view::npos;
    std::string folder = isStage3 ? "stage3/" : "stage2/";
    if (optimizer.empty()) folder = "stage0/";
    const fs::path model = saveAs(folder + (isStage3 ? "zero_pp_rank_0_" : "") + "mp_rank_00_model_states.pt",
                                  archiveAround(module));
    for (int rank = 0; rank < 2 && !optimizer.empty(); ++rank) {
        saveAs(fmt::format("{}zero_pp_rank_{}_mp_rank_00_optim_states.pt", folder, rank),
               archiveAround(optimizer));
    }
    openAndSample(model);
}

void readMetadata(std::string_view bytes) {
    const auto [metadata, data] = halvesOf(bytes);
    saveAs("distributed/__0_0.distcp", data);
    openAndSample(saveAs("distributed/.metadata", metadata));
}

void readRanks(std::string_view bytes) {
    const auto [first, second] = halvesOf(bytes);
    saveAs("ranks/model_world_size_2_rank_0.pt", archiveAround(first));
    openAndSample(saveAs("ranks/model_world_size_2_rank_1.pt", archiveAround(second)));
}

}  // namespace

bool feedReader(std::string_view reader, std::string_view bytes) {
    try {
        if (reader == "zip") readArchive(bytes);
        if (reader == "pickle") readArchive(archiveAround(bytes));
        if (reader == "safetensors") readSome(readSafetensors(openInput(saveAs("model.safetensors", bytes))));
        if (reader == "answer") readAnswer(bytes);
        if (reader == "checkpoint") readCheckpoint(bytes);
        if (reader == "metadata") readMetadata(bytes);
        if (reader == "ranks") readRanks(bytes);
    } catch (const Error&) {
        return false;
    }
    return true;
}

}  // namespace lens::testing
