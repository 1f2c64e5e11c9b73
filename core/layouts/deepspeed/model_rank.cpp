#include "core/layouts/deepspeed/model_rank.h"

#include "core/base/error.h"
#include "core/layouts/saved_tensors.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {

void ModelRank::addModuleTensors(const FoundTensors& found, const fs::path& file,
                                 const std::string& prefix) const {
    reportUnsupported(reading, found, file);
    for (const std::string& name : found.extraState) extraState.push_back(prefix + name);
    const std::vector<size_t> firsts = firstEqualViews(found.tensors);
    std::vector<SourcePtr> sources(firsts.size());  // equal views share one
    for (size_t index = 0; index < firsts.size(); ++index) {
        const auto& [name, view] = found.tensors[index];
        States& states = table[prefix + name].states;
        if (states[State::Module]) continue;
        SourcePtr& source = sources[firsts[index]];
        if (!source) source = stored(view);
        states[State::Module] = source;
        if (!states[State::Weights]) states[State::Weights] = source;
    }
}

void ModelRank::addMaster(const std::string& name, const States& states, int group, bool inferred) const {
    Tensor& tensor = table[name];
    const SourcePtr& master = states[State::Weights];
    if (const SourcePtr& known = tensor.states[State::Weights]; known && known->shape() != master->shape()) {
        if (known->count() > 0) {
            throw Error(
                Code::DamagedFile,
                "{} gives {} two shapes, {} and {}. Its files do not belong together; copy them again.",
                model.path.string(), name, formatShape(known->shape()), formatShape(master->shape()))
                .inFile(model.path)
                .onTensors({name});
        }
        tensor.states[State::Module] = nullptr;  // only a placeholder
    }
    if (tensor.group >= 0) {
        const int pipelineStage = number / run.grid.tensorRanks;
        tensor.copies.push_back({Copy::Holder::PipelineStage, pipelineStage, master});
        return;
    }
    for (const State state : kOptimizerStates) tensor.states[state] = states[state];
    tensor.group = group;
    tensor.inferred = inferred;
}

}  // namespace lens::deepspeed
