// Before Qt, whose `slots` macro breaks these headers.
#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/histc.h>
#include <ATen/ops/mm.h>

#include <cmath>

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

    void theProgramsOwnThreadCountIsLeftAlone() {
        at::set_num_threads(3);
        chosenArithmetic().arithmetic.moments(weights(100'000, 1));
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
            const Moments moments = backend->moments(sum);
            QCOMPARE(moments.mean, before.mean().item<double>());
            QCOMPARE(moments.deviation(), before.std(false).item<double>());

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
