// A plug-in, so that opening and exporting never wait for libtorch to load.

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/aminmax.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/api/include/torch/version.h>

#include <vector>

#include "core/numeric/arithmetic.h"

/// Of whichever OpenMP runtime libtorch brought along.
extern "C" [[gnu::weak]] void omp_set_num_threads(int threads);  // NOLINT(readability-identifier-naming)

namespace lens {
namespace {

template <class Real>
at::Tensor borrow(std::span<const Real> values) {
    return at::from_blob(const_cast<Real*>(values.data()), {std::ssize(values)},
                         c10::CppTypeToScalarType<Real>::value);
}

at::Tensor borrow(MatrixView matrix) {
    return at::from_blob(const_cast<float*>(matrix.data), {matrix.rows, matrix.columns},
                         {matrix.rowStride, matrix.columnStride}, at::kFloat);
}

/// Our own workers already fill the cores, so libtorch must not start more. `at::set_num_threads` would
/// change that for the whole process; OpenMP's own setting is this thread's alone.
class SingleThreaded {
public:
    SingleThreaded() : threads_(at::get_num_threads()) { limitTo(1); }
    SingleThreaded(const SingleThreaded&) = delete;
    SingleThreaded& operator=(const SingleThreaded&) = delete;
    ~SingleThreaded() { limitTo(threads_); }

private:
    static void limitTo(int threads) {
        if (&omp_set_num_threads != nullptr) omp_set_num_threads(threads);
    }

    int threads_;  // asking also makes libtorch set this thread up, which would otherwise undo the limit
    c10::InferenceMode noAutograd_;
};

template <class Real>
Moments momentsOf(std::span<const Real> values) {
    const SingleThreaded scope;
    thread_local std::vector<double> scratch;
    scratch.resize(values.size());
    const at::Tensor given = borrow(values);
    const auto [min, max] = at::aminmax(given);
    const at::Tensor wide = borrow<double>(scratch).copy_(given);
    const double mean = wide.sum().item<double>() / static_cast<double>(values.size());
    wide.sub_(mean);
    return {std::ssize(values), min.template item<double>(), max.template item<double>(), mean,
            wide.mul_(wide).sum().item<double>()};
}

class TorchArithmetic final : public Arithmetic {
public:
    std::string name() const override {
        return "libtorch " C10_STRINGIZE(TORCH_VERSION_MAJOR) "." C10_STRINGIZE(TORCH_VERSION_MINOR);
    }

    Moments moments(std::span<const float> values) const override { return momentsOf(values); }
    Moments moments(std::span<const double> values) const override { return momentsOf(values); }

    void addProduct(std::span<float> sum, MatrixView left, MatrixView right, float scale) const override {
        const SingleThreaded scope;
        // The same three steps as PEFT's merge, so that the roundings fall in the same places.
        borrow<float>(sum).add_(at::mm(borrow(left), borrow(right)).mul_(scale).view(-1));
    }
};

}  // namespace
}  // namespace lens

extern "C" [[gnu::visibility("default")]] const lens::Arithmetic* shardlensTorchArithmetic() {
    static const lens::TorchArithmetic instance;
    return &instance;
}
