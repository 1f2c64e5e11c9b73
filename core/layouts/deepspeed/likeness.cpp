#include "core/layouts/deepspeed/likeness.h"

#include <set>
#include <string_view>

#include "core/model/derived.h"
#include "core/model/value_reader.h"
#include "core/numeric/cast.h"

namespace lens::deepspeed {
namespace {

std::string_view thinnedBytesOf(const SourcePtr& source, ValueReader& reader) {
    const SourcePtr thinned = thinnedOut(source);
    return {reinterpret_cast<const char*>(reader.raw(*thinned, thinned->whole())),
            static_cast<size_t>(thinned->bytes())};
}

}  // namespace

bool seemEqual(const SourcePtr& a, const SourcePtr& b) {
    if (a->dtype() != b->dtype() || a->shape() != b->shape()) return false;
    if (a->firstLoss() != nullptr || b->firstLoss() != nullptr) return false;
    if (sampleOf(*a, a->dtype()) != sampleOf(*b, b->dtype())) return false;
    ValueReader first;
    ValueReader second;
    return thinnedBytesOf(a, first) == thinnedBytesOf(b, second);
}

bool seemsRoundedFrom(const Source& master, const Source& copy) {
    return master.firstLoss() == nullptr && copy.firstLoss() == nullptr && isCastTarget(copy.dtype()) &&
           sampleOf(master, copy.dtype()) == sampleOf(copy, copy.dtype());
}

bool isFeatureless(const SourcePtr& source) {
    constexpr size_t kMostValues = 2;  // Adam's first step turns a constant into two
    ValueReader reader;
    const std::string_view bytes = thinnedBytesOf(source, reader);
    const size_t width = sizeOf(source->dtype());
    std::set<std::string_view> values;
    for (size_t at = 0; at < bytes.size() && values.size() <= kMostValues; at += width) {
        values.insert(bytes.substr(at, width));
    }
    return values.size() <= kMostValues;
}

}  // namespace lens::deepspeed
