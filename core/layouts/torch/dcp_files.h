#pragma once

#include <unordered_map>

#include "core/layouts/torch/dcp_catalogue.h"

namespace lens::torch {

/// A `.distcp` file: zips of `torch.save`, one for each item, and perhaps one safetensors image after them.
struct DataFile {
    InputFilePtr input;
    LossPtr loss;  // if it is missing, or not as the metadata describes it
    std::unordered_map<std::string, SourcePtr> image;  // by key
};

/// An image's tensors are recorded with their bare size, which is less than that of any zip around them.
bool liesInImage(const DcpMetadata& metadata, const DcpMetadata::Chunk& chunk, DType dtype);

/// Those that the metadata names, in its order.
std::vector<DataFile> openDataFiles(Reading& reading, const SaveFolder& save, const Catalogue& catalogue);

}  // namespace lens::torch
