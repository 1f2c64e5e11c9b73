// Our scans against libtorch's, on one thread, in the chunks that the analysis uses.

#include <ATen/Parallel.h>
#include <ATen/ops/histc.h>
#include <ATen/ops/randn.h>
#include <fmt/format.h>

#include <chrono>

#include "core/numeric/kernels.h"

int main() {
    constexpr int64_t kCount = 1 << 16;
    at::set_num_threads(1);
    const at::Tensor tensor = at::randn({kCount});
    const std::span<const float> values(tensor.data_ptr<float>(), kCount);
    const auto gigabytesPerSecond = [](const auto& scan) {
        constexpr int kRounds = 500;
        const auto start = std::chrono::steady_clock::now();
        for (int round = 0; round < kRounds; ++round) scan();
        return kRounds * kCount * sizeof(float) / 1e9 /
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const auto compare = [&](const char* name, const auto& ours, const auto& theirs) {
        fmt::print("| {} | {:.1f} GB/s | {:.1f} GB/s |\n", name, gigabytesPerSecond(ours),
                   gigabytesPerSecond(theirs));
    };

    fmt::print("\n| Scan | Ours | libtorch's |\n|---|---|---|\n");
    std::vector<int64_t> bins(128);
    compare(
        "Histogram", [&] { lens::countIntoBins(values, -5, 5, bins); },
        [&] { at::histc(tensor, 128, -5, 5); });
    compare(
        "Zeros, NaN and Inf", [&] { lens::takeCensus(values); },
        [&] { tensor.eq(0).sum().add(tensor.isnan().sum()).add(tensor.isinf().sum()); });
    compare(
        "Minimum, maximum, mean and deviation, in fp64", [&] { lens::takeStatistics(values); },
        [&] {
            tensor.aminmax();
            const at::Tensor wide = tensor.to(at::kDouble);
            wide.sub_(wide.mean()).square_().sum();
        });
    compare(
        "The most extreme value", [&] { lens::extremeOf(values); }, [&] { tensor.abs().argmax(); });
}
