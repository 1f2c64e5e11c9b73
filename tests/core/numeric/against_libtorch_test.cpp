// Before Qt, whose `slots` macro breaks these headers.
#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/histc.h>
#include <ATen/ops/mm.h>

#include <cmath>

#include "core/analysis/singular_values.h"
#include "core/numeric/arithmetic.h"
#include "core/numeric/cast.h"
#include "core/numeric/kernels.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class AgainstLibtorchTest : public QObject {
    Q_OBJECT

    template <class Element>
    static at::Tensor borrowed(std::vector<Element>& elements, at::ScalarType type) {
        return at::from_blob(elements.data(), {std::ssize(elements)}, type);
    }

    /// Any NaN will do for a NaN.
    static int64_t wrongCasts(std::vector<uint32_t>& floats, DType dtype, at::ScalarType type) {
        std::vector<uint16_t> ours(floats.size());
        castElements(DType::F32, reinterpret_cast<const std::byte*>(floats.data()), dtype,
                     reinterpret_cast<std::byte*>(ours.data()), std::ssize(floats));
        const at::Tensor theirs = borrowed(floats, at::kFloat).to(type);
        const at::Tensor oursAsTensor = borrowed(ours, type);
        const at::Tensor differs = oursAsTensor.view(at::kShort).ne(theirs.view(at::kShort));
        return differs.logical_and(oursAsTensor.isnan().logical_and(theirs.isnan()).logical_not())
            .sum()
            .item<int64_t>();
    }

    static std::vector<float> weights(int64_t count, uint64_t seed) {
        std::vector<float> values(count);
        for (int64_t i = 0; i < count; ++i) values[i] = noise(seed)(i);
        return values;
    }

private slots:
    /// SHARDLENS_EXHAUSTIVE=1 tries all 2^32 floats. Otherwise: every upper half, with each lower half at
    /// which a rounding could turn.
    void castsGiveLibtorchsBits() {
        const bool isExhaustive = qEnvironmentVariableIsSet("SHARDLENS_EXHAUSTIVE");
        std::vector<uint32_t> floats(65'536 + 3);  // the last few take the loops' scalar tails
        for (uint32_t low = 0; low < 65'536; ++low) {
            if (!isExhaustive && (low + 1) % 4096 > 2) continue;
            for (uint32_t high = 0; high < floats.size(); ++high) floats[high] = (high * 40'503) << 16 | low;
            QCOMPARE(wrongCasts(floats, DType::F16, at::kHalf), 0);
            QCOMPARE(wrongCasts(floats, DType::BF16, at::kBFloat16), 0);
        }
    }

    void kernelsAgree() {
        std::vector<float> values = weights(100'003, 1);
        const at::Tensor tensor = borrowed(values, at::kFloat);
        std::vector<int64_t> bins(50);
        countIntoBins<float>(values, -0.03, 0.04, bins);
        QVERIFY(borrowed(bins, at::kLong)
                    .equal(at::histc(tensor.to(at::kDouble), 50, -0.03, 0.04).to(at::kLong)));
        QCOMPARE(extremeOf<float>(values), values[tensor.abs().argmax().item<int64_t>()]);

        std::ranges::copy(std::array{0.0F, -0.0F, NAN, INFINITY, -INFINITY, 65519.0F, -65520.0F},
                          values.end() - 9);
        const Census census = takeCensus<float>(values);
        QCOMPARE(census.zeros, tensor.eq(0).sum().item<int64_t>());
        QCOMPARE(census.nans, tensor.isnan().sum().item<int64_t>());
        QCOMPARE(census.infinities, tensor.isinf().sum().item<int64_t>());
        QCOMPARE(census.beyondFp16, tensor.to(at::kHalf).isinf().sum().item<int64_t>() - census.infinities);
    }

    void statisticsMatchLibtorchs() {
        // Around zero; and far from it, where a plain sum of squares would lose the deviation.
        for (const float offset : {0.0F, 1000.0F, -70000.0F}) {
            for (const int count : {1, 31, 4096, 100'003}) {
                std::vector<float> values = weights(count, count);
                for (float& value : values) value += offset;
                const at::Tensor wide = borrowed(values, at::kFloat).to(at::kDouble);
                values.insert(values.begin() + count / 2, offset > 0 ? 0 : 2, -NAN);
                const Statistics found = takeStatistics<float>(values);
                QCOMPARE(found.census.nans, std::ssize(values) - count);
                QCOMPARE(found.finite.min, wide.min().item<double>());
                QCOMPARE(found.finite.max, wide.max().item<double>());
                const auto isClose = [](double ours, const at::Tensor& theirs) {
                    return std::abs(ours - theirs.item<double>()) <= 1e-9 * std::abs(theirs.item<double>());
                };
                QVERIFY(isClose(found.finite.mean, wide.mean()));
                QVERIFY(isClose(found.finite.deviation(), wide.std(false)));
                QVERIFY(isClose(found.finite.norm(), wide.norm()));
            }
        }
    }

    void streamedSingularValuesMatchAFullDecomposition() {
        const auto noiseOf = [](int rows, int columns) {
            std::vector<float> values = weights(rows * columns, rows);
            return borrowed(values, at::kFloat).view({rows, columns}).to(at::kDouble);
        };
        const at::Tensor lowRank = at::mm(noiseOf(70, 3), noiseOf(3, 900));
        for (const at::Tensor& matrix :
             {noiseOf(50, 20), noiseOf(5, 700), noiseOf(150, 600), lowRank, lowRank.mul(0)}) {
            std::vector<float> values(matrix.numel());
            const at::Tensor narrow = borrowed(values, at::kFloat).view(matrix.sizes()).copy_(matrix);
            Job job;
            const SingularValues found = singularValuesOf(
                *sourceOf(matrix.sizes().vec(), [&values](int64_t i) { return values[i]; }), job);
            const at::Tensor expected = std::get<1>(narrow.to(at::kDouble).svd());
            QCOMPARE(std::ssize(found.values), std::min<int64_t>(16, expected.numel()));
            const double tolerance = (found.isSettled ? 1e-4 : 1e-2) * expected[0].item<double>();
            for (int64_t i = 0; i < std::ssize(found.values); ++i)
                QVERIFY(std::abs(found.values[i] - expected[i].item<double>()) <= tolerance);
        }
        Job job;
        VERIFY_SAYS(errorOf([&] {
                        singularValuesOf(*sourceOf({4, 4}, planted(noise(1), 5, NAN)), job);
                    }),
                    "NaN or Inf");
    }

    void theProgramsOwnThreadCountIsLeftAlone() {
        at::set_num_threads(3);
        const std::vector<float> factor = weights(300 * 300, 1);
        std::vector<float> sum(factor.size());
        chosenArithmetic().arithmetic.addProduct(sum, {factor.data(), 300, 300, 300},
                                                 {factor.data(), 300, 300, 300}, 1);
        QCOMPARE(at::get_num_threads(), 3);
        int onAnotherThread = 0;
        std::thread([&] { onAnotherThread = at::get_num_threads(); }).join();
        QCOMPARE(onAnotherThread, 3);
    }

    void bothArithmeticsAgree() {
        QCOMPARE(chosenArithmetic().whyNotLibtorch, "");
        std::vector<float> left = weights(40 * 8, 2);
        std::vector<float> right = weights(30 * 8, 3);
        for (const Arithmetic* backend : {&chosenArithmetic().arithmetic, &plainArithmetic()}) {
            std::vector<float> sum = weights(40 * 30, 4);
            const at::Tensor before = borrowed(sum, at::kFloat).to(at::kDouble);
            backend->addProduct(sum, {left.data(), 40, 8, 8}, MatrixView{right.data(), 30, 8, 8}.transposed(),
                                3);
            const at::Tensor product = at::mm(borrowed(left, at::kFloat).view({40, 8}),
                                              borrowed(right, at::kFloat).view({30, 8}).t());
            QVERIFY(borrowed(sum, at::kFloat)
                        .allclose(before.to(at::kFloat).add(product.view(-1), 3), 1e-6, 1e-8));
        }
    }
};

const bool kAgainstLibtorchTest = addSuite<AgainstLibtorchTest>(__FILE__);

}  // namespace lens::testing

#include "against_libtorch_test.moc"
