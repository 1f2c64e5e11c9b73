#include "core/layouts/model_part.h"

#include "core/model/nodes.h"

namespace lens {

ViewKey viewKeyOf(const StoredTensor& tensor) {
    return {tensor.storage.get(), tensor.dtype, tensor.offset, tensor.shape, tensor.strides};
}

void ModelPart::addModuleTensors(const FoundTensors& found, const fs::path& file,
                                 const std::string& prefix) const {
    reportUnsupported(reading, found, file);
    std::map<ViewKey, SourcePtr> views;
    for (const auto& [name, view] : found.tensors) {
        States& states = table[prefix + name].states;
        if (states[State::Module]) continue;
        SourcePtr& source = views[viewKeyOf(view)];
        if (!source) source = stored(view);
        states[State::Module] = source;
        if (!states[State::Weights]) states[State::Weights] = source;
    }
}

void ModelPart::addMaster(const std::string& name, const States& states, int group, bool inferred) const {
    Tensor& tensor = table[name];
    const SourcePtr& master = states[State::Weights];
    if (const SourcePtr& known = tensor.states[State::Weights]; known && known->shape() != master->shape()) {
        if (known->count() > 0) {
            throw Error(
                "{} gives {} two shapes, {} and {}. Its files do not belong together; copy them again.",
                model.path().string(), name, formatShape(known->shape()), formatShape(master->shape()));
        }
        tensor.states[State::Module] = nullptr;  // only a placeholder
    }
    if (tensor.group >= 0) {
        tensor.copies.push_back({Copy::Holder::PipelineStage, pipelineStage, master});
        return;
    }
    for (const State state : {State::Weights, State::ExpAvg, State::ExpAvgSq})
        tensor.states[state] = states[state];
    tensor.group = group;
    tensor.inferred = inferred;
}

void reportUnsupported(Reading& reading, const FoundTensors& found, const fs::path& file) {
    if (found.unsupported.empty()) return;
    std::vector<std::string> names;
    names.reserve(found.unsupported.size());
    for (const auto& unsupported : found.unsupported) names.push_back(unsupported.name);
    std::string message = fmt::format("{} in {} cannot be read: {}. Save it as a plain dense tensor.",
                                      names[0], file.string(), found.unsupported[0].reason);
    reading.blockExport("unsupported-tensor", std::move(message), std::move(names), file);
}

}  // namespace lens
