// A rank's stripes of the frozen parameters each have a storage of their own. Seen end to end, they are a
// buffer like that of a sub-group, so that all tensors can share one set of stripes.

#include "core/layouts/deepspeed/frozen.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/frozen_shares.h"
#include "core/layouts/deepspeed/stage3.h"
#include "core/layouts/quantized.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

struct FrozenLayout {
    std::vector<FrozenShare> shares;
    std::vector<int64_t> starts{0};  // of each tensor's stripe in a rank's buffer, and the buffer's end
};

/// One rank's buffer. A range of it must lie within one stripe, and that be of this dtype or null.
class FrozenBuffer final : public Source {
public:
    FrozenBuffer(std::shared_ptr<const FrozenLayout> layout, const FrozenShare& share, DType dtype)
        : Source(dtype, {layout->starts.back()}, share.loss != nullptr),
          layout_(std::move(layout)),
          share_(share) {}

private:
    /// The stripe that `first` lies in, and where it starts.
    std::pair<SourcePtr, int64_t> stripeAt(int64_t first) const {
        const std::vector<int64_t>& starts = layout_->starts;
        const auto index = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
        const Shape shape{starts[index + 1] - starts[index]};
        if (share_.stripes.empty() || !share_.stripes[index].storage) {
            return {missing(share_.loss, dtype(), shape), starts[index]};
        }
        const FrozenShare::Stripe& stripe = share_.stripes[index];
        return {stored({stripe.storage, dtype(), shape, {1}, stripe.offset}), starts[index]};
    }

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        const auto [stripe, start] = stripeAt(range.first);
        stripe->gather({range.first - start, range.count}, out, batch);
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        const auto [stripe, start] = stripeAt(range.first);
        stripe->visitParts({range.first - start, range.count}, [&](const Part& part) {
            visit({part.storage, part.loss, range.first, range.end() - 1, range.count});
        });
    }

    std::shared_ptr<const FrozenLayout> layout_;
    const FrozenShare& share_;
};

std::shared_ptr<const Stripes> frozenStripesOf(const std::shared_ptr<const FrozenLayout>& layout,
                                               DType dtype) {
    std::vector<SourcePtr> buffers;
    for (const FrozenShare& share : layout->shares)
        buffers.push_back(std::make_shared<FrozenBuffer>(layout, share, dtype));
    return std::make_shared<Stripes>(std::move(buffers));
}

Loss lostFrozenWeights(Code code, const fs::path& file, std::string_view fault) {
    const std::string message =
        fmt::format("{} {}. Take the frozen weights from the base model.", file.string(), fault);
    return Loss(code, message, file).withRemedy(Remedy::ExcludeFrozen);
}

/// Other quantizers keep their scales in tensors beside the codes; DeepSpeed's own drops them.
std::unordered_set<std::string> layersWithScales(const ModelRank& rank) {
    std::unordered_set<std::string> layers;
    if (zeroSetting(rank.model.config, "zero_quantized_nontrainable_weights") == true) return layers;
    const auto add = [&](const std::string& name) {
        if (isScaleName(name)) layers.emplace(layerOf(name));
    };
    for (const Tensor& tensor : rank.table) add(tensor.name);
    for (const NamedShape& frozen : rank.model.frozenShapes) add(frozen.name);
    return layers;
}

/// The first rank that has a stripe of that tensor, which sets its dtype; null if none has.
const FrozenShare* firstHolderOf(const FrozenLayout& layout, size_t index) {
    const auto holder = std::ranges::find_if(layout.shares, [&](const FrozenShare& share) {
        return !share.stripes.empty() && share.stripes[index].storage;
    });
    return holder != layout.shares.end() ? &*holder : nullptr;
}

void loseMisfits(const ModelRank& rank, FrozenLayout& layout, size_t index, DType dtype) {
    const int64_t length = layout.starts[index + 1] - layout.starts[index];
    for (FrozenShare& share : layout.shares) {
        if (share.stripes.empty()) continue;
        FrozenShare::Stripe& stripe = share.stripes[index];
        if (stripe.storage && stripe.count == length && stripe.dtype == dtype) continue;
        if (!share.loss) {
            const std::string fault =
                fmt::format("should hold {} {} elements of the frozen {}, but has {}{}", length,
                            nameOf(dtype), rank.model.frozenShapes[index].name, stripe.count,
                            stripe.storage ? fmt::format(" in {}", nameOf(stripe.dtype)) : "");
            share.loss = rank.reading.lose(lostFrozenWeights(Code::DamagedFile, share.file, fault));
        }
        stripe.storage = nullptr;
    }
}

void setFrozen(Tensor& tensor, const SourcePtr& weights) {
    tensor.states[State::Weights] = weights;
    tensor.states[State::Module] = weights;
}

}  // namespace

void addStage3Frozen(const ModelRank& rank, int dataRanks) {
    const NamedShapes& frozen = rank.model.frozenShapes;
    const DType precision = *rank.run.facts.precision;
    const auto layout = std::make_shared<FrozenLayout>(FrozenLayout{readFrozenShares(rank, dataRanks)});
    const std::unordered_set<std::string> scaled = layersWithScales(rank);

    // All losses first, as a buffer must know whether it has any.
    std::map<DType, std::vector<size_t>> byDType;
    LossPtr quantized;
    for (size_t index = 0; index < frozen.size(); ++index) {
        const auto& [name, shape] = frozen[index];
        layout->starts.push_back(checkedAdd(layout->starts.back(), stripeLengthOf(shape, dataRanks)));
        Tensor& tensor = rank.table[name];
        if (tensor.group >= 0) continue;  // frozen after the optimizer was built, so it has a master
        const FrozenShare* holder = firstHolderOf(*layout, index);
        const DType dtype = holder != nullptr ? holder->stripes[index].dtype : precision;
        if (holder != nullptr && (dtype == DType::I8 || dtype == DType::U8) &&
            !scaled.contains(std::string(layerOf(name)))) {
            constexpr std::string_view kFault =
                "holds frozen weights as quantized 8-bit codes, whose scales DeepSpeed does not save";
            if (!quantized)
                quantized = rank.reading.lose(lostFrozenWeights(Code::Quantized, holder->file, kFault));
            setFrozen(tensor, missing(quantized, precision, shape));
        } else {
            loseMisfits(rank, *layout, index, dtype);
            byDType[dtype].push_back(index);
        }
    }
    for (const auto& [dtype, indices] : byDType) {
        const auto stripes = frozenStripesOf(layout, dtype);
        for (const size_t index : indices) {
            setFrozen(rank.table[frozen[index].name],
                      striped(stripes, layout->starts[index], frozen[index].shape));
        }
    }
}

}  // namespace lens::deepspeed
