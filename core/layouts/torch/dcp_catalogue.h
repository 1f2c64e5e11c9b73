#pragma once

#include <map>

#include "core/formats/dcp_metadata.h"
#include "core/layouts/reading.h"
#include "core/layouts/torch/folders.h"

namespace lens::torch {

/// The metadata of a whole save. Saved without collectives, that is the union of a file from each rank.
struct Catalogue {
    DcpMetadata metadata;
    std::vector<std::string> namersOfFiles;       // for each data file, the metadata file that names it
    std::map<std::string, std::string> disputes;  // by key: how the ranks disagree on an item
    std::optional<Finding> gap;                   // of ranks whose metadata is missing
    bool isOfEachRank = false;
};

/// Throws if there is none, and for kinds of save that cannot be rebuilt.
Catalogue readCatalogue(Reading& reading, const SaveFolder& save);

}  // namespace lens::torch
