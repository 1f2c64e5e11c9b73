#pragma once

#include "core/formats/torch_archive.h"

namespace lens::torch {

/// What one rank's pickle holds of a tensor.
struct LocalTensor {
    struct Piece {
        Shape corner;
        StoredTensor values;
    };

    DType dtype = DType::F32;
    Shape shape;                // of all of it
    std::vector<Piece> pieces;  // none is empty
    int64_t meshRanks = 0;      // zero unless it is a DTensor
    std::string mesh;           // "2 ddp × 4 fsdp"
};

/// Of a DTensor, a ShardedTensor or a plain one. Throws UnsupportedTensor where it cannot tell which part of
/// the whole the rank has.
LocalTensor readLocalTensor(const TorchArchive& archive, pickle::Value tensor);

}  // namespace lens::torch
