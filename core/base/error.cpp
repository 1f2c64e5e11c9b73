#include "core/base/error.h"

#include <new>

namespace lens {

Error Error::inFile(fs::path file) const {
    Finding located = finding_;
    located.file = std::move(file);
    return Error(std::move(located));
}

Error Error::onTensors(std::vector<std::string> names) const {
    Finding located = finding_;
    located.tensors = std::move(names);
    return Error(std::move(located));
}

Finding findingOf(const std::exception& failure) {
    if (const auto* error = dynamic_cast<const Error*>(&failure)) return error->finding();
    if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
        return {Code::System, "There is not enough memory. Use fewer threads, or a larger machine."};
    }
    return {Code::System, failure.what()};
}

}  // namespace lens
