#include "core/layouts/extra_state.h"

#include <utility>

#include "core/base/text.h"

namespace lens {

void reportExtraState(Reading& reading, std::vector<std::string> names) {
    if (names.empty()) return;
    const std::string message = fmt::format("An export leaves out extra state that is no tensor: {}. "
                                            "Keep the checkpoint if the model needs it.",
                                            listNames(names));
    reading.report({Code::ExtraState, message, {}, std::move(names)});
}

}  // namespace lens
