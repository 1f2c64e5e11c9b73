#include "core/layouts/deepspeed/slice_maps.h"

#include <string>
#include <utility>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/pipeline.h"

namespace lens::deepspeed {
namespace {

Shape shapeOfMember(const ModelRank& rank, const std::string& name, int64_t count) {
    const Tensor* named = rank.table.find(name);
    if (named != nullptr && named->weights().count() == count) return named->weights().shape();
    for (const std::string& use : possibleUsesOfTied(rank.table, name)) {
        const Source& weights = rank.table.find(use)->weights();
        if (weights.count() == count) return weights.shape();
    }
    throw Error(Code::MissingLayer,
                "The optimizer in {} holds {} with {} elements, "
                "but no model file has a tensor of that name and size. "
                "A layer's or expert's file is missing; copy it there.",
                rank.folder().string(), name, count)
        .inFile(rank.folder())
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

}  // namespace

NamedShapes membersFromSliceMaps(const ModelRank& rank, const RankSet& shards, size_t group,
                                 const std::vector<int>& holders) {
    std::vector<std::pair<std::string, int64_t>> sizes;
    for (const int dataRank : holders) {
        const OptimizerFile& file = *shards.file(dataRank);
        if (group >= file.fragments.size()) {
            throw Error(Code::UnsupportedLayout,
                        "Neither {} nor {} records the order of the parameters, "
                        "as with DeepSpeed 0.5 and older, and with experts up to 0.7.3. "
                        "Load and save it with a newer DeepSpeed.",
                        rank.model.path.string(), file.path.filename().string())
                .inFile(rank.model.path);
        }
        for (const OptimizerFile::Fragment& fragment : file.fragments[group]) {
            if (sizes.empty() || sizes.back().first != fragment.name) sizes.emplace_back(fragment.name, 0);
            sizes.back().second = checkedAdd(sizes.back().second, fragment.count);
        }
    }
    NamedShapes members;
    members.reserve(sizes.size());
    for (const auto& [name, count] : sizes) members.push_back({name, shapeOfMember(rank, name, count)});

    const OptimizerFile& reference = *shards.reference();
    const bool dealt = reference.kind == OptimizerFile::Kind::Zero12 &&
                       zeroSetting(reference.config, "round_robin_gradients") == true;
    return dealt ? dealtRoundRobin(members, holders.size()) : members;
}

}  // namespace lens::deepspeed
