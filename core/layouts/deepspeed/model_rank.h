#pragma once

#include <string>
#include <vector>

#include "core/layouts/deepspeed/model_file.h"
#include "core/layouts/deepspeed/saved_run.h"
#include "core/layouts/reading.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// One model rank while it is read. The stages of a pipeline fill one table; each tensor-parallel rank has
/// its own.
struct ModelRank {
    Reading& reading;
    const SavedRun& run;
    const ModelFile& model;
    int number = 0;
    TensorTable& table;
    std::vector<std::string>& extraState;  // the names of what is no tensor, and so not in the table

    const fs::path& folder() const { return run.files.folder; }
    std::vector<RankFile> filesOf(RankFile::Role role) const { return run.files.with(role, number); }

    /// Adds tensors as the model had them, which serve as the weights until a master turns up.
    void addModuleTensors(const FoundTensors& found, const fs::path& file,
                          const std::string& prefix = {}) const;

    /// Gives a name its master and moments. If an earlier pipeline stage has one, this one is kept as a copy.
    void addMaster(const std::string& name, const States& states, int group, bool inferred = false) const;
};

}  // namespace lens::deepspeed
