#include "core/layouts/slice_maps.h"

#include "core/base/checked.h"
#include "core/layouts/pipeline.h"

namespace lens {
namespace {

Shape shapeOfMember(const ModelPart& part, const std::string& name, int64_t count) {
    if (const Tensor* tensor = part.table.find(name);
        tensor != nullptr && tensor->weights().count() == count) {
        return tensor->weights().shape();
    }
    for (const std::string& use : possibleUsesOfTied(part.table, name)) {
        const Source& weights = part.table.find(use)->weights();
        if (weights.count() == count) return weights.shape();
    }
    throw Error("The optimizer in {} holds {} with {} elements, but no model file has a tensor of that name "
                "and size. "
                "A layer's or expert's file is missing; copy it there.",
                part.files.folder().string(), name, count);
}

/// `round_robin_gradients` deals a group's members out to the ranks, after the slice maps were made.
NamedShapes dealtRoundRobin(const NamedShapes& members, size_t hands) {
    NamedShapes dealt;
    for (size_t hand = 0; hand < hands; ++hand) {
        for (size_t i = hand; i < members.size(); i += hands) dealt.push_back(members[i]);
    }
    return dealt;
}

}  // namespace

NamedShapes membersFromSliceMaps(const ModelPart& part, const RankSet& ranks, size_t group,
                                 const std::vector<int>& holders) {
    std::vector<std::pair<std::string, int64_t>> sizes;
    for (const int rank : holders) {
        const OptimizerFile& file = *ranks.file(rank);
        if (group >= file.fragments.size()) {
            throw Error("Neither {} nor {} records the order of the parameters, as with DeepSpeed 0.5 and "
                        "older, and with "
                        "experts up to 0.7.3. Load and save it with a newer DeepSpeed.",
                        part.model.path().string(), file.path.filename().string());
        }
        for (const OptimizerFile::Fragment& fragment : file.fragments[group]) {
            if (sizes.empty() || sizes.back().first != fragment.name) sizes.emplace_back(fragment.name, 0);
            sizes.back().second = checkedAdd(sizes.back().second, fragment.count);
        }
    }
    NamedShapes members;
    for (const auto& [name, count] : sizes) members.push_back({name, shapeOfMember(part, name, count)});

    const OptimizerFile& reference = *ranks.reference();
    const bool dealt = reference.kind == OptimizerFile::Kind::Zero12 &&
                       zeroSetting(reference.config, "round_robin_gradients") == true;
    return dealt ? dealtRoundRobin(members, holders.size()) : members;
}

}  // namespace lens
