#pragma once

#include "core/numeric/arithmetic.h"
#include "core/transform/lora_factors.h"

namespace lens {

/// How the product of two factors lies in the weight that it is added to.
struct ProductLayout {
    int64_t experts = 1;        // matrices in the weight, each with its share of the factors
    bool isTransposed = false;  // a matrix is inputs x outputs

    /// Whether a weight of that shape can take the product like this.
    bool fits(const Shape& weight, const LoraFactors& factors) const;
};

/// `weight + scale * (B @ A)` in fp32. The layout must fit.
SourcePtr withProduct(const SourcePtr& weight, const LoraFactors& factors, ProductLayout layout, float scale,
                      const Arithmetic& arithmetic);

/// Cut to that size along an axis, or filled up with zeros.
SourcePtr resized(const SourcePtr& source, size_t axis, int64_t size);

SourcePtr zeros(DType dtype, Shape shape);

/// `weight.index_copy(0, indices, rows)` in fp32.
SourcePtr withRows(const SourcePtr& weight, const std::vector<int64_t>& indices, const SourcePtr& rows);

}  // namespace lens
