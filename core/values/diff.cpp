#include "core/values/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"

namespace lens {

std::string_view nameOf(TensorDiff::Status status) {
    constexpr std::array<std::string_view, 7> kNames{"same",      "changed",     "rounded",   "only in A",
                                                     "only in B", "other shape", "unreadable"};
    return kNames[static_cast<size_t>(status)];
}

std::string TensorDiff::describe() const {
    switch (status) {
        case Status::Changed:
            return fmt::format("{}; relative change {:.3g}", comparison.describe(first->shape),
                               comparison.relative);
        case Status::Rounded:
            return fmt::format("only the rounding between {} and {}, by up to {:.4g}", nameOf(first->dtype),
                               nameOf(second->dtype), comparison.largest);
        case Status::OtherShape:
            return fmt::format("{} in A, {} in B", formatShape(first->shape), formatShape(second->shape));
        default: return std::string(nameOf(status));
    }
}

int64_t Diff::differing() const {
    return std::ssize(tensors) - std::ranges::count(tensors, TensorDiff::Status::Same, &TensorDiff::status);
}

std::string Diff::summary() const {
    if (differing() == 0) return fmt::format("No differences in {}.", plural(std::ssize(tensors), "tensor"));
    std::map<TensorDiff::Status, int64_t> counts;
    for (const TensorDiff& tensor : tensors) ++counts[tensor.status];
    std::vector<std::string> parts;
    for (const auto& [status, count] : counts) {
        if (status != TensorDiff::Status::Same)
            parts.push_back(fmt::format("{} {}", formatExact(count), nameOf(status)));
    }
    return fmt::format("{} of {} {}: {}.", formatExact(differing()), plural(std::ssize(tensors), "tensor"),
                       differing() == 1 ? "differs" : "differ", separatedBy(parts, ", "));
}

}  // namespace lens
