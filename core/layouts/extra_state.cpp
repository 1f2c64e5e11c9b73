#include "core/layouts/extra_state.h"

#include <utility>

#include "core/base/text.h"

namespace lens {

std::optional<Finding> findingOfExtraState(std::vector<std::string> names) {
    if (names.empty()) return std::nullopt;
    const std::string message = fmt::format("An export leaves out extra state that is no tensor: {}. "
                                            "Keep the checkpoint if the model needs it.",
                                            listNames(names));
    return Finding(Code::ExtraState, message, {}, std::move(names));
}

void reportExtraState(Reading& reading, std::vector<std::string> names) {
    if (auto finding = findingOfExtraState(std::move(names))) reading.report(std::move(*finding));
}

}  // namespace lens
