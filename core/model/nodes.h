#pragma once

#include <span>
#include <vector>

#include "core/model/source.h"
#include "core/model/tiling.h"

namespace lens {

/// A strided view of one storage.
SourcePtr stored(StoredTensor tensor);

/// A tensor that `torch.save` wrote into those bytes of a file, which are opened on first use.
SourcePtr archived(InputFilePtr file, Range zip, DType dtype, Shape shape);

/// Data that cannot be read: the tensor is still listed, and reading it says why.
SourcePtr missing(LossPtr loss, DType dtype, Shape shape);

/// Consecutive elements of `source`, from `first`, under a new shape.
SourcePtr excerpt(SourcePtr source, int64_t first, Shape shape);

/// `torch.cat`. Throws if the dtypes or the other dimensions differ.
SourcePtr concat(std::vector<SourcePtr> inputs, size_t axis);

/// `torch.narrow`.
SourcePtr slice(SourcePtr source, size_t axis, Range kept);

/// A part, with as many axes. No picks mean all of it. Throws if they do not fit.
SourcePtr picked(SourcePtr source, const std::vector<Pick>& picks);

/// A stack of matrices, each with its rows and columns exchanged.
SourcePtr transposed(SourcePtr stack);

/// One flat buffer for each ZeRO-3 rank. Tensors share it, so each costs the same at any world size.
struct Stripes {
    explicit Stripes(std::vector<SourcePtr> buffers);

    std::vector<SourcePtr> ranks;
    bool mayBeLost = false;
};

/// A tensor cut into equal pieces, one at `offset` in each rank's buffer, and padded at its end.
SourcePtr striped(std::shared_ptr<const Stripes> stripes, int64_t offset, Shape shape);

/// Boxes, and their values. There may be millions, so those are asked for only when a tensor is first used.
class BoxList {
public:
    virtual ~BoxList() = default;

    virtual std::vector<Box> boxes() const = 0;
    /// Of a box that is not empty, in its shape. It reads no file, and does not throw.
    virtual SourcePtr valuesOf(size_t box) const = 0;
    virtual bool isLost(size_t box) const = 0;
};

/// A tensor made of boxes. Throws if they overlap or reach outside it, and if they leave a hole for which
/// there is no `causeOfHoles`.
SourcePtr boxed(DType dtype, Shape shape, std::shared_ptr<const BoxList> list,
                LossPtr causeOfHoles = nullptr);

/// Elements that `compute` derives from the inputs. It may be called from several threads at once.
using Compute = std::function<void(Range range, std::byte* out)>;
SourcePtr computed(DType dtype, Shape shape, std::vector<SourcePtr> inputs, Compute compute,
                   int64_t bytesWorthGathering = 0);

}  // namespace lens
