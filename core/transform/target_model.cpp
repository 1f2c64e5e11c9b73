#include "core/transform/target_model.h"

#include "core/transform/names.h"

namespace lens {

StateDict TargetModel::baseSpelledLike(const std::vector<std::string>& /*runNames*/) const {
    Draft draft = draftOf(*base, State::Weights);
    draft.apply(stripWrappers());
    for (const auto& [alias, ownerName] : base->ownersOfDropped) {
        if (const Tensor* owner = base->tensors.find(ownerName))
            draft.items.push_back({alias, owner->states[State::Weights], owner});
    }
    return std::move(draft.items);
}

}  // namespace lens
