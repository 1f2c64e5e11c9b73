#include "core/layouts/family.h"

#include <array>

#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/plain/plain.h"

namespace lens {

std::span<const Family> families() {
    static constexpr std::array kFamilies{
        Family{deepspeed::recognise, deepspeed::isTagFolder, deepspeed::read},
        Family{plain::recognise, nullptr, plain::read},  // last, as it takes any file
    };
    return kFamilies;
}

}  // namespace lens
