// Between the public header's types and the service's.

#pragma once

#include "shardlens/shardlens.h"

#include "core/base/error.h"
#include "core/values/diff.h"
#include "core/values/export_options.h"

namespace shardlens {

/// Undefined for one that libtorch 1.13 lacks.
at::ScalarType scalarTypeOf(lens::DType dtype);
/// Throws unless tensors can be cast to it.
lens::DType outputDTypeOf(at::ScalarType type);

lens::State forService(State state);
lens::ExportOptions forService(const std::filesystem::path& destination, const ExportOptions& options,
                               const ExportChoices& choices);

TensorInfo forCaller(const lens::TensorInfo& tensor);
std::vector<State> statesOf(const lens::TensorInfo& tensor);
Finding forCaller(const lens::Finding& finding);
std::vector<Finding> forCaller(const lens::Findings& findings);
Diff forCaller(const lens::Diff& diff);

/// Keeps every other exception type, ours, the standard library's or libtorch's, out of the interface.
template <class Work>
auto translatingErrors(Work work) {
    try {
        return work();
    } catch (const std::exception& failure) {
        throw Failure(forCaller(lens::findingOf(failure)));
    }
}

}  // namespace shardlens
