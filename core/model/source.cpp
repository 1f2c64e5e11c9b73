#include "core/model/source.h"

#include "core/base/error.h"

namespace lens {

void Source::read(Range range, std::byte* out) const {
    ReadBatch batch;
    gather(range, out, batch);
    batch.run();
}

void Source::gather(Range range, std::byte* out, ReadBatch& batch) const {
    if (range.first < 0 || range.count < 0 || range.end() > count_) {
        throw Malformed("elements {} to {} lie outside a tensor of {}", range.first, range.end(), count_);
    }
    if (range.count > 0) doGather(range, out, batch);
}

void Source::visitParts(Range range, const PartVisitor& visit) const {
    if (range.count > 0) doVisit(range, visit);
}

const Loss* Source::firstLoss() const {
    const Loss* found = nullptr;
    if (!mayBeLost_) return nullptr;
    visitParts(whole(), [&found](const Part& part) {
        if (found == nullptr) found = part.loss;
    });
    return found;
}

}  // namespace lens
