// A plug-in, so that opening and exporting never wait for libtorch to load.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_eigvalsh.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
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

/// Block Lanczos. The squared singular values of A are the eigenvalues of G = AᵀA, and one pass over A's rows
/// multiplies a block of vectors by G. Each product, made orthogonal to the blocks before it, is the next
/// block. G, as seen from within all these blocks, is a small matrix whose eigenvalues soon rise to G's
/// largest.
class SingularValueSearch {
public:
    SingularValueSearch(const RowStream& matrix, int64_t columns) : matrix_(matrix), columns_(columns) {}

    SingularValues run(int64_t most) {
        constexpr int64_t kSpannedAtOnce = 512;
        constexpr int64_t kMostBasisElements = int64_t{1} << 22;
        const int64_t width = columns_ <= kSpannedAtOnce ? columns_ : most + 4;
        const at::Tensor start = at::randn({columns_, width}, at::detail::createCPUGenerator(1), at::kDouble);
        basis_ = std::get<0>(at::linalg_qr(start));
        seen_ = at::zeros({0, 0}, at::kDouble);

        at::Tensor before;
        for (int pass = 1;; ++pass) {
            const at::Tensor product = timesGram(basis_.slice(1, -width));
            const at::Tensor values = valuesAfter(product).slice(0, 0, most).contiguous();
            const bool isSettled =
                width == columns_ || (before.defined() && values.sub(before).max().item<double>() <=
                                                              1e-5 * values[0].item<double>());
            const bool isOutOfRoom = pass > 1 && basis_.numel() > kMostBasisElements;
            if (isSettled || isOutOfRoom || pass == Arithmetic::kMostPasses) {
                const double* first = values.data_ptr<double>();
                return {{first, first + values.numel()}, isSettled};
            }
            before = values;
            // Factoring all columns together gives orthogonal ones even where the product brings nothing new.
            const at::Tensor next =
                std::get<0>(at::linalg_qr(at::cat({basis_, product}, 1))).slice(1, -width);
            basis_ = at::cat({basis_, next}, 1);
        }
    }

private:
    at::Tensor timesGram(const at::Tensor& block) const {
        const at::Tensor packed = block.contiguous();
        at::Tensor product = at::zeros_like(packed);
        matrix_([&](std::span<const double> values) {
            const at::Tensor rows = borrow(values).view({-1, columns_});
            product.addmm_(rows.t(), at::mm(rows, packed));
        });
        return product;
    }

    /// Adds the newest block's columns to the small matrix, of which only the upper half is kept.
    at::Tensor valuesAfter(const at::Tensor& product) {
        const int64_t known = seen_.size(0);
        const at::Tensor grown = at::zeros({basis_.size(1), basis_.size(1)}, at::kDouble);
        grown.slice(0, 0, known).slice(1, 0, known).copy_(seen_);
        grown.slice(1, known).copy_(at::mm(basis_.t(), product));
        seen_ = grown;
        return at::linalg_eigvalsh(seen_, "U").flip(0).clamp_min(0).sqrt();
    }

    const RowStream& matrix_;
    int64_t columns_;
    at::Tensor basis_;
    at::Tensor seen_;
};

class TorchArithmetic final : public Arithmetic {
public:
    std::string name() const override {
        return "libtorch " C10_STRINGIZE(TORCH_VERSION_MAJOR) "." C10_STRINGIZE(TORCH_VERSION_MINOR);
    }

    std::optional<SingularValues> singularValues(const RowStream& matrix, int64_t columns,
                                                 int64_t most) const override {
        const SingleThreaded scope;
        return SingularValueSearch(matrix, columns).run(most);
    }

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
