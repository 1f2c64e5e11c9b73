#include "core/formats/pickle_records.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/formats/pickle_machine.h"

namespace lens::pickle {
namespace {

/// The top bits of a value's number. The rest is a small integer itself, or a place in a pool.
enum class Tag : uint8_t { Unkept, Integer, WideInteger, Text, Tuple, Container, Object };

constexpr int kPlaceBits = 29;
constexpr NodeId kPlaces = NodeId{1} << kPlaceBits;
constexpr NodeId kUnkept = 1;  // anything but None

Tag tagOf(NodeId id) {
    return static_cast<Tag>(id >> kPlaceBits);
}

NodeId placeOf(NodeId id) {
    return id % kPlaces;
}

NodeId tagged(Tag tag, size_t place) {
    if (place >= kPlaces) throw Nonsense{fmt::format("is past the limit of {} values", kPlaces)};
    return static_cast<NodeId>(tag) << kPlaceBits | static_cast<NodeId>(place);
}

std::string_view bytesOfItems(std::span<const NodeId> items) {
    return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

}  // namespace

class RecordsBuilder {
public:
    explicit RecordsBuilder(Records& records) : records_(records), sizeClass_(global("torch", "Size")) {
        for (const Schema& schema : records.schemas_) {
            std::vector<NodeId>& names = fieldNames_.emplace_back();
            for (const std::string_view name : schema.fields) names.push_back(text(Kind::Text, name));
        }
    }

    NodeId number(Kind kind, int64_t bits) {
        if (kind != Kind::Int) return kUnkept;
        if (bits >= 0 && bits < kPlaces) return tagged(Tag::Integer, bits);
        records_.wideIntegers_.push_back(bits);
        return tagged(Tag::WideInteger, records_.wideIntegers_.size() - 1);
    }

    NodeId text(Kind kind, std::string_view text) {
        if (kind != Kind::Text) return kUnkept;
        if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
        spend(text.size());
        const NodeId id = tagged(Tag::Text, records_.texts_.size());
        texts_.emplace(records_.texts_.emplace_back(text), id);
        return id;
    }

    NodeId tuple(std::span<const NodeId> items) {
        items_.assign(items.begin(), items.end());
        for (NodeId& item : items_) {
            // Most wide integers are offsets in files, which are too many to be looked up.
            if (tagOf(item) == Tag::WideInteger)
                item = integersInTuples_.try_emplace(*records_.integer(item), item).first->second;
        }
        if (const auto known = tuples_.find(bytesOfItems(items_)); known != tuples_.end())
            return known->second;
        spend(items.size_bytes());
        const NodeId id = tagged(Tag::Tuple, records_.tuples_.size());
        tuples_.emplace(bytesOfItems(records_.tuples_.emplace_back(items_)), id);
        return id;
    }

    NodeId container(Kind /*kind*/) { return tagged(Tag::Container, containers_++); }

    NodeId global(std::string_view module, std::string_view name) {
        const NodeId id = text(Kind::Text, fmt::format("{}.{}", module, name));
        const auto schema = std::ranges::find(records_.schemas_, name, &Schema::className);
        if (schema != records_.schemas_.end()) schemaOfClass_[id] = schema - records_.schemas_.begin();
        return id;
    }

    NodeId object(Making /*making*/, NodeId callee, NodeId arguments) {
        if (callee == sizeClass_ && records_.items(arguments).size() == 1)
            return records_.items(arguments)[0];
        const auto schema = schemaOfClass_.find(callee);
        if (schema == schemaOfClass_.end()) return container(Kind::Object);  // such as an OrderedDict
        const NodeId id = tagged(Tag::Object, records_.fields_.size());
        records_.fields_.push_back(schema->second);
        records_.fields_.resize(records_.fields_.size() + fieldNames_[schema->second].size());
        return id;
    }

    static NodeId persistentId(NodeId /*id*/) { return kUnkept; }

    void fill(NodeId id, std::span<const NodeId> items, bool /*keyed*/) {
        if (tagOf(id) != Tag::Container) throw Nonsense{"fills something that is not a container"};
        std::vector<NodeId>& held = records_.containers_[id];
        held.insert(held.end(), items.begin(), items.end());
        if (std::ssize(records_.containers_) > 2 * limits::kTensors) throw Nonsense{"holds too many lists"};
    }

    void build(NodeId id, NodeId state) {
        if (tagOf(id) == Tag::Object) keepFields(placeOf(id), state);
        records_.containers_.erase(state);
    }

    std::optional<std::string_view> textOf(NodeId id) const { return records_.text(id); }

private:
    void keepFields(size_t object, NodeId state) {
        const std::vector<NodeId>& names = fieldNames_[records_.fields_[object]];
        const std::span<const NodeId> items = records_.items(state);
        if (records_.isTuple(state)) {
            for (size_t field = 0; field < std::min(names.size(), items.size()); ++field)
                records_.fields_[object + 1 + field] = items[field];
            return;
        }
        for (size_t key = 0; key + 1 < items.size(); key += 2) {
            const auto name = std::ranges::find(names, items[key]);
            if (name != names.end()) records_.fields_[object + 1 + (name - names.begin())] = items[key + 1];
        }
    }

    void spend(size_t bytes) {
        constexpr int64_t kOverhead = 100;
        keptBytes_ += static_cast<int64_t>(bytes) + kOverhead;
        if (keptBytes_ > 4 * limits::kPickleBytes) throw Nonsense{"holds too many texts and tuples"};
    }

    Records& records_;
    int64_t keptBytes_ = 0;
    size_t containers_ = 0;
    std::unordered_map<std::string_view, NodeId> texts_;
    std::unordered_map<std::string_view, NodeId> tuples_;
    std::unordered_map<int64_t, NodeId> integersInTuples_;
    std::unordered_map<NodeId, NodeId> schemaOfClass_;
    std::vector<std::vector<NodeId>> fieldNames_;  // of each schema
    std::vector<NodeId> items_;
    NodeId sizeClass_;
};

Records::Records(const InputFile& file, std::span<const Schema> schemas) : schemas_(schemas) {
    Input input(file);
    RecordsBuilder builder(*this);
    root_ = Machine(input, builder, limits::kMetadataValues).run();
}

bool Records::isOf(NodeId id, const Schema& schema) const {
    return tagOf(id) == Tag::Object && &schemas_[fields_[placeOf(id)]] == &schema;
}

NodeId Records::field(NodeId id, const Schema& schema, std::string_view name) const {
    const auto field = std::ranges::find(schema.fields, name);
    if (!isOf(id, schema) || field == schema.fields.end()) return 0;
    return fields_[placeOf(id) + 1 + (field - schema.fields.begin())];
}

std::optional<int64_t> Records::integer(NodeId id) const {
    if (tagOf(id) == Tag::WideInteger) return wideIntegers_[placeOf(id)];
    return tagOf(id) == Tag::Integer ? std::optional<int64_t>(placeOf(id)) : std::nullopt;
}

std::optional<std::string_view> Records::text(NodeId id) const {
    return tagOf(id) == Tag::Text ? std::optional<std::string_view>(texts_[placeOf(id)]) : std::nullopt;
}

bool Records::isTuple(NodeId id) const {
    return tagOf(id) == Tag::Tuple && placeOf(id) < tuples_.size();
}

std::span<const NodeId> Records::items(NodeId id) const {
    if (isTuple(id)) return tuples_[placeOf(id)];
    const auto container = containers_.find(id);
    return container != containers_.end() ? container->second : std::span<const NodeId>();
}

}  // namespace lens::pickle
