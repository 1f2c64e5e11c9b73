#include "core/layouts/deepspeed/slice_maps.h"

#include <optional>
#include <string>
#include <utility>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/order_by_values.h"
#include "core/layouts/deepspeed/pipeline.h"

namespace lens::deepspeed {
namespace {

using NamedCounts = std::vector<std::pair<std::string, int64_t>>;

Shape shapeOfMember(const ModelRank& rank, TiedUses& tiedUses, const std::string& name, int64_t count) {
    const Tensor* named = rank.table.find(name);
    if (named != nullptr && named->weights().count() == count) return named->weights().shape();
    for (const Tensor* use : tiedUses.of(name)) {
        if (use->weights().count() == count) return use->weights().shape();
    }
    // A tied module's index is saved nowhere, but it is usually the first layer.
    const fs::path file =
        layerFileOf(rank.run, layerIndexOf(name).value_or(0), rank.number % rank.run.grid.tensorRanks);
    const bool isInLayerFile = rank.model.moduleIsInLayerFiles;
    throw Error(
        Code::MissingLayer,
        "The optimizer in {} holds {} with {} elements, but no model file has a tensor of that name and "
        "size. "
        "{} is missing or from another run; copy it there.",
        rank.folder().string(), name, count,
        isInLayerFile ? "A layer's file, most likely " + file.filename().string() + "," : "An expert's file")
        .inFile(isInLayerFile ? file : rank.folder())
        .onTensors({name});
}

/// `round_robin_gradients` deals a group's members out to the ranks, after the slice maps were made. With two
/// ranks, a b c d e becomes a c e b d.
NamedShapes dealtRoundRobin(const NamedShapes& members, size_t hands) {
    NamedShapes dealt;
    for (size_t hand = 0; hand < hands; ++hand) {
        for (size_t i = hand; i < members.size(); i += hands) dealt.push_back(members[i]);
    }
    return dealt;
}

/// Nothing if the files have no slice maps.
std::optional<NamedCounts> mappedCounts(const RankSet& shards, size_t group,
                                        const std::vector<int>& holders) {
    NamedCounts counts;
    for (const int dataRank : holders) {
        const OptimizerFile& file = *shards.file(dataRank);
        if (group >= file.fragments.size()) return std::nullopt;
        for (const OptimizerFile::Fragment& fragment : file.fragments[group]) {
            if (counts.empty() || counts.back().first != fragment.name) counts.emplace_back(fragment.name, 0);
            counts.back().second = checkedAdd(counts.back().second, fragment.count);
        }
    }
    return counts;
}

}  // namespace

NamedShapes membersFromSliceMaps(const ModelRank& rank, const RankSet& shards, const Experts& experts,
                                 size_t group, const std::vector<int>& holders) {
    const OptimizerFile& reference = *shards.reference();
    const bool dealt = reference.kind == OptimizerFile::Kind::Zero12 && holders.size() > 1 &&
                       zeroSetting(reference.config, "round_robin_gradients") == true;
    const std::optional<NamedCounts> mapped = mappedCounts(shards, group, holders);
    // Up to 0.14.4, the maps of an expert group on E expert-parallel ranks cover only its first 1/E.
    const bool isPartial =
        !mapped || (std::ssize(holders) < shards.size() && isOlderThan(reference.version, {0, 14, 5}));
    if (isPartial && (dealt || rank.model.expertCounts.empty())) {
        throw Error(Code::UnsupportedLayout,
                    "Neither {} nor {} records the order of the parameters, as with DeepSpeed 0.5 and older, "
                    "and with experts under round_robin_gradients up to 0.14.4. "
                    "Load and save it with a newer DeepSpeed.",
                    rank.model.path.string(), shards.file(holders[0])->path.filename().string())
            .inFile(rank.model.path);
    }

    NamedCounts counts = mapped.value_or(NamedCounts{});
    if (isPartial && !counts.empty()) {  // the last may be cut short
        if (const Tensor* last = rank.table.find(counts.back().first))
            counts.back().second = last->weights().count();
    }
    NamedShapes members;
    TiedUses tiedUses(rank.table);
    for (const auto& [name, count] : counts)
        members.push_back({name, shapeOfMember(rank, tiedUses, name, count)});
    if (isPartial) return completeByValues(rank, shards, experts, group, holders, std::move(members));
    return dealt ? dealtRoundRobin(members, holders.size()) : members;
}

}  // namespace lens::deepspeed
