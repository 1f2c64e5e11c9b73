#include "core/layouts/deepspeed/frozen_shares.h"

#include <string>
#include <string_view>
#include <unordered_map>

#include "core/base/error.h"
#include "core/formats/container.h"
#include "core/formats/zip_reader.h"
#include "core/io/folder.h"
#include "core/layouts/deepspeed/origins.h"

namespace lens::deepspeed {
namespace {

using NamePositions = std::unordered_map<std::string_view, size_t>;

void hearShare(const ModelRank& rank, const TorchArchive& archive) {
    const fs::path& path = archive.file()->path();
    if (const auto rename = renameOf(path, archive.savedName(), rank.run.grid.models.size() == 1)) {
        rank.reading.distrust(*rename);
    }
    rank.reading.hear({path, rank.number, claimsOnRun(archive)});
}

void readStripes(const ModelRank& rank, int64_t dataRank, const NamePositions& positions,
                 FrozenShare& share) {
    const bool wasHeard = share.file == rank.model.path;
    if (positions.empty() && (wasHeard || dataRank > 1)) {
        // No data here is needed, and one witness of the first file is enough, so a glance at the ends will
        // do.
        const InputFile file(share.file);
        if (detectContainer(file) == Container::TorchZip) verifyZipIsComplete(file);
        return;
    }
    const TorchArchive archive(positions.empty() ? openInput(share.file) : rank.reading.open(share.file));
    if (!wasHeard) hearShare(rank, archive);
    std::vector<FrozenShare::Stripe> stripes(rank.model.frozenShapes.size());
    for (const auto& [name, view] : findTensors(archive, archive.root()["frozen_param_fragments"]).tensors) {
        const auto position = positions.find(name);
        if (position == positions.end() || !view.isContiguous()) continue;
        stripes[position->second] = {view.storage, view.offset, elementCount(view.shape), view.dtype};
    }
    share.stripes = std::move(stripes);
}

void loseAbsentShares(const ModelRank& rank, std::vector<FrozenShare>& shares) {
    std::vector<std::string> names;
    for (int dataRank = 0; dataRank < std::ssize(shares); ++dataRank) {
        if (!shares[dataRank].file.empty()) continue;
        RankFile expected{.role = RankFile::Role::Stage3Model, .rank = dataRank, .modelRank = rank.number};
        names.push_back(fileNameOf(expected));
        expected.path = rank.folder() / names.back();
        if (!nameExists(expected.path)) rank.reading.listAbsent(expected.listed());
    }
    if (names.empty()) return;
    const LossPtr loss = rank.reading.lose(missingFiles(rank.folder(), names));
    for (FrozenShare& share : shares) {
        if (share.file.empty()) share.loss = loss;
    }
}

}  // namespace

std::vector<FrozenShare> readFrozenShares(const ModelRank& rank, int dataRanks) {
    std::vector<FrozenShare> shares(dataRanks);
    std::vector<RankFile> leftovers;
    for (const RankFile& file : rank.filesOf(RankFile::Role::Stage3Model)) {
        if (file.rank >= dataRanks) {
            leftovers.push_back(file);
            continue;
        }
        shares[file.rank].file = file.path;
        rank.reading.list(file.listed());
    }
    warnOfLeftovers(rank.reading, leftovers);

    NamePositions positions;
    for (size_t index = 0; index < rank.model.frozenShapes.size(); ++index) {
        positions.emplace(rank.model.frozenShapes[index].name, index);
    }
    rank.reading.job().parallelFor(dataRanks, [&](int64_t dataRank, int /*worker*/) {
        FrozenShare& share = shares[dataRank];
        try {
            if (!share.file.empty()) readStripes(rank, dataRank, positions, share);
        } catch (const Error& error) {
            share.loss = rank.reading.lose(damageIn(share.file, error));
        }
    });
    loseAbsentShares(rank, shares);
    return shares;
}

}  // namespace lens::deepspeed
