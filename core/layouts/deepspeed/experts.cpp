#include "core/layouts/deepspeed/experts.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens::deepspeed {
namespace {

/// "<layer>.deepspeed_moe.experts.deepspeed_experts.<number><rest>".
struct ExpertName {
    std::string layer;  // up to the number
    int64_t number = 0;
    std::string rest;
};

std::optional<ExpertName> parseExpertName(const std::string& name) {
    const size_t marker = name.find(kExpertMarker);
    if (marker == std::string::npos) return std::nullopt;
    const size_t start = marker + kExpertMarker.size();
    const size_t end = std::min(name.find('.', start), name.size());
    const auto number = parseDigits(name.substr(start, end - start));
    if (!number || *number > std::numeric_limits<int>::max()) return std::nullopt;
    return ExpertName{name.substr(0, start), *number, name.substr(end)};
}

void addExpertFile(const ModelRank& rank, const RankFile& file, Experts& experts) {
    const TorchArchive archive = openRankFile(rank.reading, file);
    const FoundTensors found = findTensors(archive, archive.root());
    if (found.tensors.empty() && found.unsupported.empty()) {
        throw Error(Code::DamagedFile, "{} should hold expert {}, but holds no tensor. Copy it again.",
                    file.path.string(), file.expert);
    }
    for (const NamedTensor& tensor : found.tensors) {
        const auto name = parseExpertName(tensor.name);
        if (!name || name->number != file.expert) {
            throw Error(Code::DamagedFile, "{} should hold expert {}, but holds {}. Copy it again.",
                        file.path.string(), file.expert, tensor.name);
        }
        experts.countsByLayer[name->layer] = rank.model.expertCounts[file.layer];
    }
    rank.addModuleTensors(found, file.path);
}

/// `present` has pairs of a layer and an expert.
void reportMissingExperts(const ModelRank& rank, const std::set<std::pair<int, int>>& present) {
    const std::vector<int>& counts = rank.model.expertCounts;
    for (int layer = 0; layer < std::ssize(counts); ++layer) {
        std::vector<std::string> absent;
        RankFile expected{.role = RankFile::Role::Expert, .modelRank = rank.number, .layer = layer};
        for (expected.expert = 0; expected.expert < counts[layer]; ++expected.expert) {
            if (!present.contains({layer, expected.expert})) absent.push_back(fileNameOf(expected));
        }
        if (absent.empty()) continue;
        const std::string message =
            fmt::format("MoE layer {} has {} experts, but {} is missing from {}, "
                        "and with it that expert's tensors. Copy it there.",
                        layer, counts[layer], listNames(absent, 3), rank.folder().string());
        rank.reading.report({Code::MissingExpert, message, rank.folder() / absent[0]});
        if (std::ssize(absent) == counts[layer]) break;  // a forged list of layers could go on for ever
    }
}

}  // namespace

Experts addExpertFiles(const ModelRank& rank) {
    const std::vector<int>& counts = rank.model.expertCounts;
    Experts experts{.folder = rank.folder()};
    std::set<std::pair<int, int>> present;
    std::vector<RankFile> leftovers;
    for (const RankFile& file : rank.filesOf(RankFile::Role::Expert)) {
        if (file.layer >= std::ssize(counts) || file.expert >= counts[file.layer]) {
            leftovers.push_back(file);
            continue;
        }
        rank.reading.job().throwIfCancelled();
        rank.reading.list(file.listed());
        present.emplace(file.layer, file.expert);
        try {
            addExpertFile(rank, file, experts);
        } catch (const Error& error) {
            rank.reading.report(damageIn(file.path, error));
        }
    }
    warnOfLeftovers(rank.reading, leftovers);
    reportMissingExperts(rank, present);
    return experts;
}

std::string Experts::globalName(const std::string& localName, int expertRank, int expertRanks) const {
    const auto name = parseExpertName(localName);
    if (name && countsByLayer.contains(name->layer)) {
        const int count = countsByLayer.at(name->layer);
        const int perRank = count / expertRanks;
        if (count % expertRanks == 0 && name->number < perRank) {
            return fmt::format("{}{}{}", name->layer, expertRank * perRank + name->number, name->rest);
        }
    }
    throw Error(Code::MissingExpert,
                "{} is trained on {} expert-parallel ranks, but the expert files of its layer "
                "are missing from {}, so its experts cannot be numbered. "
                "Copy the layer_*_expert_* files there.",
                localName, expertRanks, folder.string())
        .inFile(folder)
        .onTensors({localName});
}

std::optional<int64_t> Experts::rankOf(const std::string& globalName, int64_t expertRanks) const {
    const auto name = parseExpertName(globalName);
    if (!name || !countsByLayer.contains(name->layer)) return std::nullopt;
    const int64_t perRank = countsByLayer.at(name->layer) / std::max<int64_t>(expertRanks, 1);
    return name->number / std::max<int64_t>(perRank, 1);
}

}  // namespace lens::deepspeed
