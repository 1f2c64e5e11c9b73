#include "core/model/tensor.h"

#include <utility>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens {

std::string Copy::label() const {
    if (holder == Holder::Replica || holder == Holder::OtherRank) return "another rank";
    return fmt::format("{} {}", holder == Holder::PipelineStage ? "pipeline stage" : "tensor-parallel rank",
                       index);
}

Tensor& TensorTable::operator[](const std::string& name) {
    if (2 * tensors_.size() >= slots_.size()) rebuildSlots();
    uint32_t& index = slots_[slotOf(name)];
    if (index == kFree) {
        if (std::ssize(tensors_) == limits::kTensors) {
            throw Malformed("it is past the limit of {} tensors", limits::kTensors);
        }
        if (std::ssize(name) > limits::kNameBytes)
            throw Malformed("it is past the limit of {} bytes in a name", limits::kNameBytes);
        tensors_.push_back({.name = name});
        index = static_cast<uint32_t>(tensors_.size() - 1);
    }
    return tensors_[index];
}

Tensor* TensorTable::find(const std::string& name) {
    return const_cast<Tensor*>(std::as_const(*this).find(name));
}

const Tensor* TensorTable::find(const std::string& name) const {
    if (slots_.empty()) return nullptr;
    const uint32_t index = slots_[slotOf(name)];
    return index != kFree ? &tensors_[index] : nullptr;
}

void TensorTable::removeIf(const std::function<bool(const Tensor&)>& unwanted) {
    if (std::erase_if(tensors_, unwanted) > 0) rebuildSlots();
}

size_t TensorTable::slotOf(const std::string& name) const {
    size_t slot = std::hash<std::string>{}(name) % slots_.size();
    while (slots_[slot] != kFree && tensors_[slots_[slot]].name != name) slot = (slot + 1) % slots_.size();
    return slot;
}

void TensorTable::rebuildSlots() {
    slots_.assign(4 * (tensors_.size() + 1), kFree);
    for (uint32_t index = 0; index < tensors_.size(); ++index) slots_[slotOf(tensors_[index].name)] = index;
}

}  // namespace lens
