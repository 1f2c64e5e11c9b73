#pragma once

#include <vector>

#include "core/base/job.h"
#include "core/model/tensor.h"

namespace lens {

/// Whether `proveWeights` has anything to read for it.
inline bool needsProof(const Tensor& tensor) {
    return tensor.inferred || !tensor.copies.empty();
}

/// Proves the masters that no file names, and compares the copies that other ranks keep. Throws if the
/// weights cannot be trusted, and returns the warnings if they can.
Findings proveWeights(const std::vector<const Tensor*>& tensors, Job& job);

/// Throws unless every storage that the sources read matches its CRC.
void verifyChecksums(const std::vector<const Source*>& sources, Job& job);

}  // namespace lens
