#include "core/layouts/deepspeed/trainables.h"

#include <algorithm>
#include <unordered_map>

#include "core/numeric/cast.h"

namespace lens::deepspeed {

Trainables::Trainables(const ModelRank& first)
    : table_(first.table),
      job_(first.reading.job()),
      buffers_(first.run.grid.bufferNames()),
      dense_(table_, job_) {}

void Trainables::beginStage(const ModelRank& rank, const Experts& experts) {
    std::unordered_map<std::string_view, FlatPlace> places;
    for (const auto& [name, view] : rank.model.module.tensors) {
        places.emplace(name, FlatPlace(view.storage->bytes() / sizeOf(view.dtype), view.offset));
    }
    dense_.forgetAnswers();
    experts_ = experts;
    expertTensors_.clear();
    expertSearches_.clear();
    for (; known_ < table_.size(); ++known_) {
        const Tensor& tensor = table_.at(known_);
        const Source* copy = tensor.states[State::Module].get();
        if (copy == nullptr || !isCastTarget(copy->dtype()) || buffers_.contains(tensor.name)) continue;
        if (!seen_.insert(copy).second) continue;
        if (experts.rankOf(tensor.name, 1)) {
            expertTensors_.emplace_back(known_, places[tensor.name]);
        } else {
            dense_.add(known_, places[tensor.name]);
        }
    }
}

CopySearch& Trainables::searchFor(const OptimizerGroup& group, int64_t expertRank) {
    if (!group.holdsExperts) return dense_;
    const int64_t expertRanks = std::max<int64_t>(group.expertRanks().value_or(1), 1);
    std::map<int64_t, CopySearch>& byRank = expertSearches_[expertRanks];
    const auto searchOf = [&](int64_t rank) -> CopySearch& {
        return byRank.try_emplace(rank, table_, job_).first->second;
    };
    if (byRank.empty()) {
        for (const auto& [index, place] : expertTensors_) {
            searchOf(*experts_.rankOf(table_.at(index).name, expertRanks)).add(index, place);
        }
    }
    return searchOf(expertRank);
}

}  // namespace lens::deepspeed
