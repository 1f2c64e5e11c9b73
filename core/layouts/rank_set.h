#pragma once

#include <memory>
#include <vector>

#include "core/layouts/model_file.h"
#include "core/layouts/optimizer_file.h"
#include "core/layouts/rank_files.h"

namespace lens {

/// The optimizer files of one model rank, checked to belong together. Each rank has a file or a loss.
class RankSet {
public:
    RankSet(Reading& reading, const RankFiles& files, int modelRank, const ModelFile& model);

    int size() const { return static_cast<int>(ranks_.size()); }
    /// Null if the rank is lost.
    const OptimizerFile* file(int rank) const { return ranks_[rank].file.get(); }
    const LossPtr& loss(int rank) const { return ranks_[rank].loss; }
    /// The file that the others were held against; null if none is readable.
    const OptimizerFile* reference() const { return reference_.get(); }

    /// Gives up a rank whose file does not fit the model.
    void reject(int rank, std::string_view evidence);

private:
    struct Rank {
        std::shared_ptr<const OptimizerFile> file;
        LossPtr loss;
    };

    void rejectStrangers(const ModelFile& model);
    void rejectOtherSteps(const ModelFile& model);
    void lose(int rank, std::string code, std::string_view fault);

    Reading& reading_;
    std::vector<Rank> ranks_;
    std::shared_ptr<const OptimizerFile> reference_;
};

}  // namespace lens
