#include "core/layouts/family.h"

#include <array>

#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/plain/plain.h"
#include "core/layouts/torch/torch.h"

namespace lens {

std::span<const Family> families() {
    static constexpr std::array kFamilies{
        Family{deepspeed::recognise, deepspeed::isTagFolder, deepspeed::read, nullptr,
               /*outranksWeights=*/true},
        Family{torch::recognise, torch::isSaveFolder, torch::read, torch::completeLocation},
        Family{plain::recognise, nullptr, plain::read},  // last, as it takes any file
    };
    return kFamilies;
}

const Family* familyOfStep(const fs::path& folder) {
    for (const Family& family : families()) {
        if (family.isStep != nullptr && family.isStep(folder)) return &family;
    }
    return nullptr;
}

bool isStepOfAnyFamily(const fs::path& folder) {
    return familyOfStep(folder) != nullptr;
}

}  // namespace lens
