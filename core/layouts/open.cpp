#include "core/layouts/open.h"

#include <memory>

#include "core/base/error.h"
#include "core/layouts/config_tie.h"
#include "core/layouts/locate.h"
#include "core/layouts/reading.h"

namespace lens {
namespace {

Contents readContents(Reading& reading, const Located& found, const OpenOptions& options) {
    try {
        return found.family->read(reading, found.location, options);
    } catch (const Malformed& fault) {
        const fs::path& path = found.location.path;
        throw Error(
            Code::DamagedFile,
            "{} cannot be read: {}. Its files are damaged or do not belong together; copy them again.",
            path.string(), fault.what())
            .inFile(path);
    }
}

/// bitsandbytes stores a weight as packed codes, often in a floating dtype, beside "<weight>.absmax" and kin.
void markQuantized(TensorTable& tensors) {
    for (Tensor& tensor : tensors) {
        const size_t weightEnds = tensor.name.rfind("weight");
        if (weightEnds == std::string::npos) continue;
        tensor.quantized = tensors.find(tensor.name.substr(0, weightEnds) + "weight.absmax") != nullptr;
    }
}

}  // namespace

CheckpointPtr openCheckpoint(const fs::path& path, const OpenOptions& options, Job& job) {
    job.beginPhase("Opening", 0);
    const Located found = locate(path, options.tag);
    Reading reading(job);
    for (const Finding& finding : found.findings) reading.report(finding);
    Contents contents = readContents(reading, found, options);

    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->location = found.location;
    checkpoint->facts = std::move(contents.facts);
    checkpoint->tensors = std::move(contents.tensors);
    checkpoint->ties = std::move(contents.ties);
    markQuantized(checkpoint->tensors);
    addConfigTie(reading, *checkpoint);
    reading.moveInto(*checkpoint);
    return checkpoint;
}

}  // namespace lens
