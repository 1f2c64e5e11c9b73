#include "core/model/tensor.h"

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens {

std::string_view nameOf(TensorKind kind) {
    constexpr std::array<std::string_view, 3> kNames{"parameter", "frozen", "buffer"};
    return kNames[static_cast<size_t>(kind)];
}

std::string_view nameOf(State state) {
    constexpr std::array<std::string_view, 4> kNames{"weights", "module", "exp_avg", "exp_avg_sq"};
    return kNames[static_cast<size_t>(state)];
}

std::string Copy::label() const {
    return fmt::format("{} {}", holder == Holder::PipelineStage ? "pipeline stage" : "tensor-parallel rank",
                       index);
}

Tensor& TensorTable::operator[](const std::string& name) {
    const auto [entry, isNew] = indices_.emplace(name, tensors_.size());
    if (isNew) tensors_.push_back({.name = name});
    if (std::ssize(tensors_) > limits::kTensors)
        throw Error("it is past the limit of {} tensors", limits::kTensors);
    return tensors_[entry->second];
}

Tensor* TensorTable::find(const std::string& name) {
    const auto entry = indices_.find(name);
    return entry != indices_.end() ? &tensors_[entry->second] : nullptr;
}

const Tensor* TensorTable::find(const std::string& name) const {
    const auto entry = indices_.find(name);
    return entry != indices_.end() ? &tensors_[entry->second] : nullptr;
}

void TensorTable::removeIf(const std::function<bool(const Tensor&)>& unwanted) {
    if (std::erase_if(tensors_, unwanted) == 0) return;
    indices_.clear();
    for (size_t i = 0; i < tensors_.size(); ++i) indices_.emplace(tensors_[i].name, i);
}

}  // namespace lens
