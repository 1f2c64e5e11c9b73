#include "core/layouts/deepspeed/frozen.h"

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/error.h"
#include "core/formats/container.h"
#include "core/formats/zip_reader.h"
#include "core/layouts/deepspeed/stage3.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// One data-parallel rank's model file, reduced to its stripes of the frozen parameters.
struct FrozenShare {
    fs::path file;  // empty if there is none
    std::unordered_map<std::string, SourcePtr> stripes;
    LossPtr loss;
};

void readStripes(const ModelRank& rank, int64_t dataRank, FrozenShare& share) {
    if (rank.model.frozenShapes.empty()) {
        // Nothing here is needed, so a glance at the file's two ends will do.
        const InputFile file(share.file);
        if (detectContainer(file) == Container::TorchZip) verifyZipIsComplete(file);
        return;
    }
    const TorchArchive archive(rank.reading.open(share.file));
    const auto savedAs = parseRankFileName(archive.savedName() + ".pt");
    if (savedAs && savedAs->rank != dataRank) {
        throw Error(Code::RenamedRank,
                    "{} was saved as {}.pt: rank files were swapped or renamed. Give each its own name back.",
                    share.file.string(), archive.savedName());
    }
    for (NamedTensor& stripe : findTensors(archive, archive.root()["frozen_param_fragments"]).tensors) {
        share.stripes.emplace(std::move(stripe.name), stored(std::move(stripe.tensor)));
    }
}

void loseAbsentShares(const ModelRank& rank, std::vector<FrozenShare>& shares) {
    std::vector<std::string> names;
    for (int dataRank = 0; dataRank < std::ssize(shares); ++dataRank) {
        if (!shares[dataRank].file.empty()) continue;
        names.push_back(
            fileNameOf({.role = RankFile::Role::Stage3Model, .rank = dataRank, .modelRank = rank.number}));
    }
    if (names.empty()) return;
    const LossPtr loss = rank.reading.lose(missingFiles(rank.folder(), names));
    for (FrozenShare& share : shares) {
        if (share.file.empty()) share.loss = loss;
    }
}

std::vector<FrozenShare> readShares(const ModelRank& rank, int dataRanks) {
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

    rank.reading.job().parallelFor(dataRanks, [&](int64_t dataRank, int /*worker*/) {
        FrozenShare& share = shares[dataRank];
        try {
            if (!share.file.empty()) readStripes(rank, dataRank, share);
        } catch (const Error& error) {
            share.loss = rank.reading.lose(damageIn(share.file, error));
        }
    });
    loseAbsentShares(rank, shares);
    return shares;
}

/// bitsandbytes keeps its scales in a tensor beside the codes; DeepSpeed's own quantizer drops them.
bool lacksItsScales(const ModelRank& rank, const std::string& name, const Source& stripe) {
    const bool isCodes = stripe.dtype() == DType::I8 || stripe.dtype() == DType::U8;
    return isCodes && rank.table.find(name + ".absmax") == nullptr;
}

Loss lostFrozenWeights(Code code, const fs::path& file, std::string_view fault) {
    const std::string message =
        fmt::format("{} {}. Take the frozen weights from the base model.", file.string(), fault);
    return Loss(code, message, file).withRemedy(Remedy::ExcludeFrozen);
}

/// `quantized` is the one loss of all parameters that lack their scales, made when the first is met.
SourcePtr assembleFrozen(const ModelRank& rank, std::vector<FrozenShare>& shares, const NamedShape& frozen,
                         LossPtr& quantized) {
    const int64_t length = stripeLengthOf(frozen.shape, std::ssize(shares));
    const DType precision = *rank.run.facts.precision;
    DType dtype = precision;
    std::vector<SourcePtr> stripes(shares.size());
    for (size_t dataRank = 0; dataRank < shares.size(); ++dataRank) {
        FrozenShare& share = shares[dataRank];
        const SourcePtr& stripe = share.stripes[frozen.name];
        if (stripe && lacksItsScales(rank, frozen.name, *stripe)) {
            constexpr std::string_view kFault =
                "holds frozen weights as quantized 8-bit codes, whose scales DeepSpeed does not save";
            if (!quantized) {
                quantized = rank.reading.lose(lostFrozenWeights(Code::Quantized, share.file, kFault));
            }
            return missing(quantized, precision, frozen.shape);
        }
        if (stripe && stripe->count() == length) {
            dtype = stripe->dtype();
            stripes[dataRank] = excerpt(stripe, 0, {length});
        } else if (!share.loss) {
            const std::string fault = fmt::format("should hold {} elements of the frozen {}, but has {}",
                                                  length, frozen.name, stripe ? stripe->count() : 0);
            share.loss = rank.reading.lose(lostFrozenWeights(Code::DamagedFile, share.file, fault));
        }
    }
    for (size_t dataRank = 0; dataRank < shares.size(); ++dataRank) {
        if (!stripes[dataRank]) stripes[dataRank] = missing(shares[dataRank].loss, dtype, {length});
    }
    return striped(std::make_shared<Stripes>(std::move(stripes)), 0, frozen.shape);
}

}  // namespace

void addStage3Frozen(const ModelRank& rank, int dataRanks) {
    std::vector<FrozenShare> shares = readShares(rank, dataRanks);
    LossPtr quantized;
    for (const NamedShape& frozen : rank.model.frozenShapes) {
        Tensor& tensor = rank.table[frozen.name];
        if (tensor.group >= 0) continue;  // frozen after the optimizer was built, so it has a master
        tensor.states[State::Weights] = assembleFrozen(rank, shares, frozen, quantized);
        tensor.states[State::Module] = tensor.states[State::Weights];
    }
}

}  // namespace lens::deepspeed
