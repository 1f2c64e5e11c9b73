#pragma once

#include <map>

#include "core/layouts/model_file.h"
#include "core/layouts/rank_files.h"
#include "core/model/derived.h"

namespace lens {

/// One model rank while it is read. The stages of a pipeline fill one table; each tensor-parallel rank has
/// its own.
struct ModelPart {
    Reading& reading;
    const RankFiles& files;
    const ModelFile& model;
    int modelRank = 0;
    int pipelineStage = 0;
    TensorTable& table;

    /// Adds tensors as the model had them, which serve as the weights until a master turns up.
    void addModuleTensors(const FoundTensors& found, const fs::path& file,
                          const std::string& prefix = {}) const;

    /// Gives a name its master and moments. If an earlier pipeline stage has one, this one is kept as a copy.
    void addMaster(const std::string& name, const States& states, int group, bool inferred = false) const;
};

/// Equal for two tensors that are the same view of the same storage.
using ViewKey = std::tuple<const Storage*, DType, int64_t, Shape, Shape>;
ViewKey viewKeyOf(const StoredTensor& tensor);

void reportUnsupported(Reading& reading, const FoundTensors& found, const fs::path& file);

}  // namespace lens
