#pragma once

#include <map>
#include <set>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/layouts/deepspeed/copy_search.h"
#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_state.h"

namespace lens::deepspeed {

/// The tensors of one table that an optimizer may train; of tied ones, the first.
class Trainables {
public:
    explicit Trainables(const ModelRank& first);

    /// Takes in the tensors that the table has gained since the pipeline stage before.
    void beginStage(const ModelRank& rank, const Experts& experts);

    /// An expert group holds the experts of one expert-parallel rank, and a dense group none.
    CopySearch& searchFor(const OptimizerGroup& group, int64_t expertRank);

private:
    const TensorTable& table_;
    Job& job_;
    std::set<std::string_view> buffers_;
    std::unordered_set<const Source*> seen_;
    size_t known_ = 0;  // of the table's tensors
    CopySearch dense_;

    // Of this pipeline stage.
    Experts experts_;
    std::vector<std::pair<size_t, FlatPlace>> expertTensors_;
    std::map<int64_t, std::map<int64_t, CopySearch>> expertSearches_;  // by how many ranks, then by rank
};

}  // namespace lens::deepspeed
