#pragma once

#include "core/layouts/reading.h"
#include "core/layouts/torch/saved_state.h"
#include "core/model/nodes.h"

namespace lens::torch {

/// Boxes whose values are at hand.
class Pieces final : public BoxList {
public:
    void add(Shape corner, SourcePtr values) { pieces_.emplace_back(std::move(corner), std::move(values)); }

    std::vector<Box> boxes() const override;
    SourcePtr valuesOf(size_t box) const override { return pieces_[box].second; }
    bool isLost(size_t box) const override { return pieces_[box].second->mayBeLost(); }

private:
    std::vector<std::pair<Shape, SourcePtr>> pieces_;
};

/// Makes tensors of the boxes in one save.
class Joiner {
public:
    /// `causeOfHoles` is null unless files are missing or damaged.
    Joiner(Reading& reading, fs::path save, LossPtr causeOfHoles)
        : reading_(reading), save_(std::move(save)), causeOfHoles_(std::move(causeOfHoles)) {}

    /// The boxes come in the order of the ranks. Of equal ones the first counts, and the last goes into the
    /// replica. If they do not fit together, the tensor is lost.
    void join(Entry& entry, DType dtype, const Shape& shape, const std::shared_ptr<const BoxList>& boxes);

    /// `fault` is a clause about the tensor.
    void lose(Entry& entry, DType dtype, const Shape& shape, std::string_view fault);

private:
    Reading& reading_;
    fs::path save_;
    LossPtr causeOfHoles_;
    LossPtr misfit_;  // one for all, as a stranger's file spoils every tensor
};

/// One finding for all the files, which it also lists as absent.
Finding reportAbsent(Reading& reading, const std::vector<CheckpointFile>& files,
                     std::string_view expectation);

}  // namespace lens::torch
