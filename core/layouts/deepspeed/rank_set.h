#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_file.h"

namespace lens::deepspeed {

/// The optimizer files of one model rank. Each data-parallel rank has a file or a loss.
class RankSet {
public:
    struct Holder {
        std::shared_ptr<const OptimizerFile> file;
        LossPtr loss;
        std::optional<Finding> rename;
    };

    RankSet(const ModelRank& rank, std::vector<Holder> holders,
            std::shared_ptr<const OptimizerFile> reference)
        : rank_(rank), holders_(std::move(holders)), reference_(std::move(reference)) {}

    int size() const { return static_cast<int>(holders_.size()); }
    /// Null if the rank is lost.
    const OptimizerFile* file(int dataRank) const { return holders_[dataRank].file.get(); }
    const LossPtr& loss(int dataRank) const { return holders_[dataRank].loss; }
    /// The file that the others were held against; null if none is readable.
    const OptimizerFile* reference() const { return reference_.get(); }
    /// Null if no file tells.
    const OptimizerGroup* groupOf(size_t flatGroup) const;

    /// Gives up a rank whose file does not fit the model.
    void reject(int dataRank, std::string_view evidence);

    /// The first `lengths[i]` elements of what `shardOf` gives for `dataRanks[i]`, or a missing piece for a
    /// lost rank. Empty if a readable rank has too few or gives null, as for moments that were never saved.
    std::vector<SourcePtr> collect(const std::vector<int>& dataRanks, const std::vector<int64_t>& lengths,
                                   const std::function<SourcePtr(int dataRank)>& shardOf) const;

private:
    const ModelRank& rank_;
    std::vector<Holder> holders_;
    std::shared_ptr<const OptimizerFile> reference_;
};

/// Opens them, gives up those that do not fit, and takes down what the others record of themselves.
RankSet openRankSet(const ModelRank& rank);

}  // namespace lens::deepspeed
