#include "core/transform/state_dict.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {

std::vector<const Item*> pointersTo(const StateDict& items) {
    std::vector<const Item*> pointers;
    pointers.reserve(items.size());
    for (const Item& item : items) pointers.push_back(&item);
    return pointers;
}

void Draft::apply(const Transform& transform) {
    items = transform.apply(std::move(items), findings);
    history.push_back(transform.description);
}

Draft draftOf(const Checkpoint& checkpoint, State state) {
    Draft draft{.history = {fmt::format("take {}", nameOf(state))}};
    draft.items.reserve(checkpoint.tensors.size());
    std::vector<std::string> lacking;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.states[state]) {
            draft.items.push_back({tensor.name, tensor.states[state], &tensor});
        } else if (state == State::Module || tensor.group >= 0) {
            lacking.push_back(tensor.name);
        }
    }

    const std::string path = checkpoint.location.path;
    if (state == State::Module && !lacking.empty()) {
        throw Error(
            Code::StateNotSaved,
            "{} has no 16-bit copy of {}; ZeRO-3 saves none. Export the weights as {} for the same values.",
            path, listNames(lacking, 3), nameOf(checkpoint.facts.precision.value_or(DType::BF16)))
            .onTensors(lacking);
    }
    if (state != State::Weights && draft.items.empty()) {
        throw Error(Code::StateNotSaved,
                    "{} holds no {}: it was saved before the first step, without optimizer state that names "
                    "this model's tensors, or by another optimizer than Adam.",
                    path, nameOf(state));
    }
    if (!lacking.empty()) {
        const std::string message =
            fmt::format("Some trained parameters have no {}, and are left out.", nameOf(state));
        draft.findings.push_back({Code::StateNotSaved, message, {}, std::move(lacking)});
    }
    return draft;
}

Transform castFloats(DType dtype) {
    const auto apply = [dtype](StateDict items, Findings& findings) {
        int64_t quantized = 0;
        for (Item& item : items) {
            if (isCastable(*item.source, *item.origin) && !item.cast) item.cast = dtype;
            if (item.origin->quantized) ++quantized;
        }
        if (quantized > 0) {
            findings.emplace_back(
                Code::Quantized,
                fmt::format("Quantized codes and their scales ({}) are copied as they are, not cast to {}.",
                            plural(quantized, "tensor"), nameOf(dtype)));
            findings.back().severity = Severity::Note;
        }
        return items;
    };
    return {fmt::format("cast to {}", nameOf(dtype)), apply};
}

}  // namespace lens
