// Old saves with experts name only the start of a flat group, or none of it. A group keeps the model's order,
// though, and each master rounds to its 16-bit copy. So this walks along the group and the model at once:
//
//     model:    up.weight   up.bias   down.weight   down.bias
//     group:    up.weight             down.weight
//
// The next member is the next tensor that the group's values, from that offset on, round to. The masters
// count as inferred, so an export proves them on all elements.

#include "core/layouts/deepspeed/order_by_values.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/layouts/deepspeed/likeness.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

using TensorRun = std::span<const Tensor* const>;

/// In the model's order, what the first expert-parallel rank may train in such a group; of tied names, the
/// first.
std::vector<const Tensor*> possibleMembers(const TensorTable& table, const Experts& experts,
                                           int expertRanks) {
    std::vector<const Tensor*> tensors;
    std::unordered_set<const Source*> seen;
    for (const Tensor& tensor : table) {
        const Source* copy = tensor.states[State::Module].get();
        if (copy == nullptr || copy->count() == 0 || !seen.insert(copy).second) continue;
        if (expertRanks == 1 || experts.rankOf(tensor.name, expertRanks) == 0) tensors.push_back(&tensor);
    }
    return tensors;
}

SourcePtr flatMasterOf(const RankSet& shards, size_t group, const std::vector<int>& holders) {
    std::vector<SourcePtr> pieces;
    pieces.reserve(holders.size());
    for (const int dataRank : holders) {
        pieces.push_back(shards.file(dataRank)->shards[group].states[State::Weights]);
    }
    return concat(std::move(pieces), 0);
}

/// The part of `flat` from `offset` on, if `tensor` is what it rounds to; else null.
SourcePtr masterAt(const SourcePtr& flat, int64_t offset, const Tensor& tensor) {
    const Source& copy = *tensor.states[State::Module];
    if (copy.count() > flat->count() - offset) return nullptr;
    SourcePtr master = excerpt(flat, offset, copy.shape());
    return seemsRoundedFrom(*master, copy) ? master : nullptr;
}

/// Norms that still round to ones all match one master. That does no harm only if it is all ones too.
bool mayBelongToAnother(const SourcePtr& master, const Tensor& member, TensorRun others) {
    const SourcePtr& copy = member.states[State::Module];
    if (!isFeatureless(copy) || seemEqual(master, castTo(copy, master->dtype()))) return false;
    return std::ranges::any_of(
        others, [&](const Tensor* other) { return seemEqual(copy, other->states[State::Module]); });
}

[[noreturn]] void throwOrderUnknown(const RankSet& shards, size_t group, const std::vector<int>& holders,
                                    int64_t offset, std::string_view reason) {
    const OptimizerFile* file = nullptr;
    for (size_t shard = 0; shard < holders.size() && offset >= 0; ++shard) {
        file = shards.file(holders[shard]);
        offset -= file->shards[group].length();
    }
    throw Error(Code::UnsupportedLayout,
                "{} does not record the order of group {}, as with experts up to DeepSpeed 0.14.4, and {}. "
                "If the files are sound and of one step, load and save them with a newer DeepSpeed.",
                file->path.string(), group, reason)
        .inFile(file->path);
}

}  // namespace

NamedShapes completeByValues(const ModelRank& rank, const RankSet& shards, const Experts& experts,
                             size_t group, const std::vector<int>& holders, NamedShapes first) {
    const SourcePtr flat = flatMasterOf(shards, group, holders);
    const std::vector<const Tensor*> model =
        possibleMembers(rank.table, experts, shards.size() / static_cast<int>(holders.size()));

    NamedShapes members = std::move(first);
    int64_t offset = 0;
    for (const NamedShape& member : members) offset += elementCount(member.shape);
    const auto nextMatch = [&](auto from) {
        return std::find_if(from, model.end(),
                            [&](const Tensor* one) { return masterAt(flat, offset, *one); });
    };

    auto start = model.begin();
    if (!members.empty()) start = std::ranges::find(model, members.back().name, &Tensor::name);
    if (!members.empty() && start != model.end()) ++start;
    for (auto match = nextMatch(start); match != model.end();) {
        rank.reading.job().throwIfCancelled();
        const Tensor& member = **match;
        const SourcePtr master = masterAt(flat, offset, member);
        members.push_back({member.name, master->shape()});
        offset += master->count();

        const auto next = nextMatch(match + 1);
        if (mayBelongToAnother(master, member, TensorRun(match + 1, next))) {
            throwOrderUnknown(shards, group, holders, offset - 1,
                              fmt::format("its values fit {} as well as another tensor", member.name));
        }
        match = next;
    }

    const int64_t mostPadding = 2 * std::ssize(holders) - 1;
    const int64_t left = flat->count() - offset;
    const auto isPadding = [&] {
        return sampleOf(*excerpt(flat, offset, {left}), flat->dtype()).find_first_not_of('\0') ==
               std::string::npos;
    };
    if (left > mostPadding || (left > 0 && !isPadding())) {
        throwOrderUnknown(shards, group, holders, offset, "its values fit no tensor in the model's order");
    }
    return members;
}

}  // namespace lens::deepspeed
