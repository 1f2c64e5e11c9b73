#include "core/layouts/join_rules.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"

namespace lens {
namespace {

std::vector<std::string> textsIn(const Json& list) {
    if (!list.is_null() && !(list.is_array() && std::ranges::all_of(list, &Json::is_string))) {
        throw Error("expected a list of patterns, found {}", list.type_name());
    }
    std::vector<std::string> patterns(list.begin(), list.end());
    // What the conversion from a pickle puts in place of too long a list or text.
    const auto isStandIn = [](const std::string& text) {
        return text.starts_with("…") || text.ends_with("bytes of text>");
    };
    if (std::ranges::any_of(patterns, isStandIn)) throw Error("its patterns are past the size limit");
    return patterns;
}

int64_t sizeIn(const Json& number) {
    if (number.is_array()) {  // a dimension that is listed by its parts
        int64_t sum = 0;
        for (const Json& part : number) sum = checkedAdd(sum, sizeIn(part));
        return sum;
    }
    if (!number.is_number_integer())
        throw Error("its rule has a {} where a whole number belongs", number.type_name());
    return number.get<int64_t>();
}

/// Adds in rank order and divides, rounding to the stored dtype after each step as torch does.
SourcePtr averageOf(const std::vector<SourcePtr>& slices) {
    const DType dtype = slices[0]->dtype();
    if (!isCastTarget(dtype)) throw Error("a tensor of {} cannot be averaged", nameOf(dtype));
    return computed(dtype, slices[0]->shape(), slices, [slices, dtype](Range range, std::byte* out) {
        ValueReader reader;
        std::vector<float> sum(range.count);
        const auto roundSum = [&] {
            castElements(DType::F32, reinterpret_cast<const std::byte*>(sum.data()), dtype, out, range.count);
            decodeElements(dtype, out, std::span(sum));
        };
        for (const SourcePtr& one : slices) {
            std::ranges::transform(sum, reader.values<float>(*one, range), sum.begin(), std::plus{});
            roundSum();
        }
        for (float& value : sum) value /= static_cast<float>(slices.size());
        roundSum();
    });
}

/// `widths[sub][rank]`: each slice holds, along `axis`, its piece of every sub-parameter in turn.
SourcePtr interleave(const std::vector<SourcePtr>& slices, size_t axis,
                     const std::vector<std::vector<int64_t>>& widths) {
    std::vector<SourcePtr> pieces;
    std::vector<int64_t> taken(slices.size());
    for (const std::vector<int64_t>& byRank : widths) {
        for (size_t rank = 0; rank < slices.size(); ++rank) {
            pieces.push_back(slice(slices[rank], axis, {taken[rank], byRank[rank]}));
            taken[rank] += byRank[rank];
        }
    }
    for (size_t rank = 0; rank < slices.size(); ++rank) {
        if (taken[rank] != slices[rank]->shape().at(axis))
            throw Error("its sub-parameters do not fill the slice of rank {}", rank);
    }
    return concat(std::move(pieces), axis);
}

SourcePtr joinHalves(const std::vector<SourcePtr>& slices) {
    std::vector<int64_t> halves;
    halves.reserve(slices.size());
    for (const SourcePtr& one : slices) halves.push_back(one->shape().empty() ? 0 : one->shape()[0] / 2);
    return interleave(slices, 0, {halves, halves});
}

/// The whole sizes of the sub-parameters. An old rule gives only their number, and they are then equal.
std::vector<int64_t> subParameterSizes(const Json& entry, size_t axis, const std::vector<SourcePtr>& slices,
                                       bool isOldRule) {
    std::vector<int64_t> sizes;
    if (entry.is_array()) {
        for (const Json& size : entry) sizes.push_back(sizeIn(size));
    } else if (isOldRule && axis < slices[0]->shape().size()) {
        const int64_t whole = slices[0]->shape()[axis] * std::ssize(slices);
        const int64_t parts = sizeIn(entry);
        if (parts < 1 || parts > std::min<int64_t>(whole, 1 << 16) || whole % parts != 0)
            throw Error("{} entries do not split into {} parts", whole, parts);
        sizes.assign(parts, whole / parts);
    } else {
        sizes.push_back(sizeIn(entry));
    }
    if (sizes.empty()) throw Error("its rule lists no sub-parameters");
    return sizes;
}

/// The slice under the rule's shape, where `axis` has the given width and a -1 takes what is left.
SourcePtr viewedAs(const SourcePtr& source, const Json& declared, size_t axis, int64_t width) {
    Shape shape;
    for (size_t i = 0; i < declared.size(); ++i) shape.push_back(i == axis ? width : sizeIn(declared[i]));
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        const size_t openAxis = open - shape.begin();
        const int64_t known = elementCount(shape);
        *open = known > 0                           ? source->count() / known
                : openAxis < source->shape().size() ? source->shape()[openAxis]
                                                    : 0;
    }
    if (elementCount(shape) != source->count()) {
        throw Error("a slice of shape {} cannot be viewed as {}", formatShape(source->shape()),
                    formatShape(shape));
    }
    return window(source, 0, std::move(shape));
}

/// A rule's view may have more dimensions than the parameter, whose one split dimension then takes the
/// growth.
SourcePtr inShapeOfParameter(const SourcePtr& joined, const std::vector<SourcePtr>& slices, size_t axis) {
    const Shape& view = joined->shape();
    Shape shape = slices[0]->shape();
    if (view.size() == shape.size()) return joined;
    const int64_t before = elementCount({view.begin(), view.begin() + static_cast<int64_t>(axis)});
    int64_t passed = 1;
    for (size_t grown = 0; grown < shape.size(); passed *= shape[grown++]) {
        if (passed * shape[grown] <= before) continue;
        shape[grown] = 0;
        for (const SourcePtr& one : slices)
            shape[grown] += grown < one->shape().size() ? one->shape()[grown] : 0;
        break;
    }
    if (elementCount(shape) != joined->count())
        throw Error("its rule's shape {} does not fit it", formatShape(view));
    return window(joined, 0, std::move(shape));
}

}  // namespace

JoinRules::JoinRules(const Json& info, bool listsEverything)
    : info_(info), listsEverything_(listsEverything) {
    if (!info.is_object()) throw Error("expected an object, found {}", info.type_name());
    const auto patternsOf = [&](std::string_view key) { return Patterns(textsIn(member(info, key))); };

    std::vector<std::string> unsupported;
    for (const auto& entry : member(info, "autotp_unsupported_parameter_patterns").items()) {
        unsupported.push_back(entry.key());
        unsupportedReasons_.push_back(entry.value().is_string() ? entry.value().get<std::string>() : "");
    }
    std::vector<std::string> subPatterns;
    const Json& subRules = member(info, "parameter_with_sub_params");
    for (size_t index = 0; subRules.is_array() && index < subRules.size(); ++index) {
        for (const std::string& pattern : textsIn(member(subRules[index], "patterns"))) {
            subPatterns.push_back(pattern);
            subParameterEntries_.emplace_back(pattern, index);
        }
    }
    subParameters_ = Patterns(subPatterns);
    vocabulary_ = patternsOf("vocabulary_parameter_patterns");
    rules_ = {{Join::Unsupported, Patterns(unsupported)},
              {Join::Replicated, patternsOf("tp_replicated_parameter_patterns")},
              {Join::Average, patternsOf("parameter_to_average_patterns")},
              {Join::Halves, patternsOf("parameter_with_2_sub_params_cat_dim_0")},
              {Join::SubParameters, subParameters_},
              {Join::Dimension1, patternsOf("parameter_with_row_parallelism_patterns")},
              {Join::Dimension0, patternsOf("parameter_with_column_parallelism_patterns")},
              {Join::Dimension0, vocabulary_}};
}

std::string JoinRules::example() {
    return R"({
  "tp_replicated_parameter_patterns": [".*norm", ".*embed_tokens"],
  "parameter_with_row_parallelism_patterns": [".*o_proj\\.weight", ".*down_proj\\.weight"],
  "parameter_with_column_parallelism_patterns": [".*[qkv]_proj", ".*(gate|up)_proj", "lm_head"]
})";
}

JoinRules::Join JoinRules::explicitJoin(const std::string& name) const {
    for (const auto& [join, patterns] : rules_) {
        if (patterns.matches(name)) return join;
    }
    return Join::Unknown;
}

JoinRules::Join JoinRules::joinFor(const std::string& name) const {
    const Join join = explicitJoin(name);
    return join == Join::Unknown && !listsEverything_ ? Join::Dimension0 : join;
}

SourcePtr JoinRules::join(const std::string& name, const std::vector<SourcePtr>& slices) const {
    const Join how = joinFor(name);
    const auto differs = [&](const SourcePtr& one) {
        return one->shape() != slices[0]->shape() || one->dtype() != slices[0]->dtype();
    };
    if ((how == Join::Replicated || how == Join::Average) && std::ranges::any_of(slices, differs)) {
        throw Error("its rule says that every rank has all of it, but their shapes differ");
    }
    SourcePtr joined;
    switch (how) {
        case Join::Unknown: throw Error("no rule says whether and how it was split");
        case Join::Unsupported:
            throw Error("DeepSpeed marks it as impossible to join: {}",
                        unsupportedReasons_[*rules_[0].second.find(name)]);
        case Join::Replicated: joined = slices[0]; break;
        case Join::Average: joined = averageOf(slices); break;
        case Join::Halves: joined = joinHalves(slices); break;
        case Join::SubParameters: joined = joinSubParameters(name, slices); break;
        case Join::Dimension1: joined = concat(slices, 1); break;
        case Join::Dimension0: joined = concat(slices, 0); break;
    }
    const Json& rows = member(info_, "original_vocab_size");
    if (rows.is_null() || !vocabulary_.matches(name) || joined->shape().empty()) return joined;
    return slice(joined, 0, {0, std::min(sizeIn(rows), joined->shape()[0])});
}

SourcePtr JoinRules::joinSubParameters(const std::string& name, const std::vector<SourcePtr>& slices) const {
    const auto& [pattern, index] = subParameterEntries_[*subParameters_.find(name)];
    const Json& rule = member(info_, "parameter_with_sub_params")[index];
    const Json& declared = member(rule, "shape");
    const auto axis = static_cast<size_t>(sizeIn(member(rule, "partition_dim")));
    if (!declared.is_array() || axis >= declared.size())
        throw Error("its rule's partition_dim is outside its shape");

    const Json& version = member(info_, "universal_checkpoint_version");
    const bool isOldRule = !version.is_number() || version.get<double>() < 0.4;
    const std::vector<int64_t> sizes = subParameterSizes(declared[axis], axis, slices, isOldRule);
    const Json& recorded = member(member(info_, "sub_param_shard_widths"), pattern);
    std::vector<std::vector<int64_t>> widths(sizes.size());
    std::vector<SourcePtr> views;
    for (size_t rank = 0; rank < slices.size(); ++rank) {
        int64_t width = 0;
        for (size_t sub = 0; sub < sizes.size(); ++sub) {
            const bool isRecorded = recorded.is_array() && sub < recorded.size() &&
                                    recorded[sub].is_array() && recorded[sub].size() == slices.size();
            if (!isRecorded && (!recorded.is_null() || sizes[sub] % std::ssize(slices) != 0)) {
                throw Error("a sub-parameter of size {} does not split over {} ranks", sizes[sub],
                            slices.size());
            }
            widths[sub].push_back(isRecorded ? sizeIn(recorded[sub][rank]) : sizes[sub] / std::ssize(slices));
            width = checkedAdd(width, widths[sub].back());
        }
        views.push_back(viewedAs(slices[rank], declared, axis, width));
    }
    return inShapeOfParameter(interleave(views, axis, widths), slices, axis);
}

}  // namespace lens
