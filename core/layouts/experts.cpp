#include "core/layouts/experts.h"

#include <set>

#include "core/base/text.h"

namespace lens {
namespace {

/// "<layer>.deepspeed_moe.experts.deepspeed_experts.<number><rest>".
struct ExpertName {
    std::string layer;  // up to the number
    int64_t number = 0;
    std::string rest;
};

std::optional<ExpertName> parseExpertName(const std::string& name) {
    constexpr std::string_view kMarker = "deepspeed_moe.experts.deepspeed_experts.";
    const size_t marker = name.find(kMarker);
    if (marker == std::string::npos) return std::nullopt;
    const size_t start = marker + kMarker.size();
    const size_t end = std::min(name.find('.', start), name.size());
    const auto number = parseDigits(name.substr(start, end - start));
    if (!number || *number > std::numeric_limits<int>::max()) return std::nullopt;
    return ExpertName{name.substr(0, start), *number, name.substr(end)};
}

}  // namespace

Experts::Experts(const ModelPart& part) : folder_(part.files.folder()) {
    const std::vector<int>& counts = part.model.expertCounts;
    std::set<std::pair<int, int>> seen;
    std::vector<RankFile> leftovers;
    for (const RankFile& file : part.files.with(RankFile::Role::Expert, part.modelRank)) {
        if (file.layer >= std::ssize(counts) || file.expert >= counts[file.layer]) {
            leftovers.push_back(file);
            continue;
        }
        part.reading.job().throwIfCancelled();
        part.reading.list(file.listed());
        seen.emplace(file.layer, file.expert);
        try {
            const TorchArchive archive(part.reading.open(file.path));
            const FoundTensors found = findTensors(archive, archive.root());
            for (const NamedTensor& tensor : found.tensors) {
                const auto name = parseExpertName(tensor.name);
                if (!name || name->number != file.expert) {
                    throw Error("{} should hold expert {}, but holds {}. Copy it again.", file.path.string(),
                                file.expert, tensor.name);
                }
                countsByLayer_[name->layer] = counts[file.layer];
            }
            part.addModuleTensors(found, file.path);
        } catch (const Error& error) {
            part.reading.blockExport("damaged-file", error.what(), {}, file.path);
        }
    }
    warnOfLeftovers(part.reading, leftovers);

    for (int layer = 0; layer < std::ssize(counts); ++layer) {
        std::vector<std::string> absent;
        for (int expert = 0; expert < counts[layer]; ++expert) {
            if (seen.contains({layer, expert})) continue;
            absent.push_back(fmt::format("layer_{}_expert_{}_mp_rank_{:02}_model_states.pt", layer, expert,
                                         part.modelRank));
        }
        if (absent.empty()) continue;
        part.reading.blockExport(
            "missing-expert",
            fmt::format("MoE layer {} has {} experts, but {} is missing from {}, and with it that expert's "
                        "tensors. Copy it there, or add its node's folder with --also.",
                        layer, counts[layer], listNames(absent, 3), folder_.string()),
            {}, folder_ / absent[0]);
        if (std::ssize(absent) == counts[layer]) break;  // a forged list of layers could go on for ever
    }
}

std::string Experts::globalName(const std::string& localName, int expertRank, int expertRanks) const {
    const auto name = parseExpertName(localName);
    const auto count = name ? countsByLayer_.find(name->layer) : countsByLayer_.end();
    if (count == countsByLayer_.end() || count->second % expertRanks != 0 ||
        name->number >= count->second / expertRanks) {
        throw Error("{} is trained on {} expert-parallel ranks, but the expert files of its layer are "
                    "missing from {}, so "
                    "its experts cannot be numbered. Copy the layer_*_expert_* files there.",
                    localName, expertRanks, folder_.string());
    }
    return fmt::format("{}{}{}", name->layer, expertRank * (count->second / expertRanks) + name->number,
                       name->rest);
}

std::optional<int64_t> Experts::rankOf(const std::string& globalName, int64_t expertRanks) const {
    const auto name = parseExpertName(globalName);
    const auto count = name ? countsByLayer_.find(name->layer) : countsByLayer_.end();
    if (count == countsByLayer_.end()) return std::nullopt;
    return name->number / std::max<int64_t>(count->second / std::max<int64_t>(expertRanks, 1), 1);
}

}  // namespace lens
