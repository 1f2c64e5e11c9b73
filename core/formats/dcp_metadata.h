// The `.metadata` of torch.distributed.checkpoint: which items a state dict has, into which chunks each was
// cut, and where in the data files those lie.

#pragma once

#include <string>
#include <vector>

#include "core/base/shape.h"
#include "core/io/input_file.h"

namespace lens {

struct DcpMetadata {
    /// There may be millions, so a chunk gives its shapes and its file by their places in the lists below.
    struct Chunk {
        uint32_t corner = 0;
        uint32_t shape = 0;
        uint32_t file = 0;
        Range bytes;
    };

    struct Item {
        std::string key;
        std::vector<std::string> path;  // in the nested state dict
        std::string dtype;              // as torch names it; empty for a value that is no tensor
        Shape shape;
        std::vector<Chunk> chunks;  // of such a value, one

        bool isTensor() const { return !dtype.empty(); }
    };

    std::vector<Item> items;  // in the order of the state dict
    std::vector<Shape> shapes;
    std::vector<std::string> files;  // plain names
    std::string transform;           // such as "stream.zstd/1", if any item went through one
};

/// Throws for a file that is not one, or that names a file outside its folder.
DcpMetadata readDcpMetadata(const InputFile& file);

}  // namespace lens
