#include <algorithm>
#include <bit>

#include "core/formats/pickle.h"

namespace lens::pickle {

int64_t Value::numberBits() const {
    const Document::Node number = node();
    return number.size == 0 ? number.payload : document_->wideNumbers[number.payload];
}

std::optional<int64_t> Value::integer() const {
    return kind() == Kind::Int ? std::optional(numberBits()) : std::nullopt;
}

std::optional<double> Value::number() const {
    if (kind() == Kind::Float) return std::bit_cast<double>(numberBits());
    if (kind() == Kind::Int) return static_cast<double>(numberBits());
    return std::nullopt;
}

std::optional<std::string_view> Value::text() const {
    if (kind() != Kind::Text) return std::nullopt;
    return std::string_view(document_->texts).substr(node().payload, node().size);
}

std::string_view Value::bytes() const {
    if (kind() != Kind::Bytes && kind() != Kind::BigInt) return {};
    return std::string_view(document_->texts).substr(node().payload, node().size);
}

const Document::Container* Value::container() const {
    const Document::Node own = node();
    return own.kind >= Kind::List && own.kind <= Kind::Object ? &document_->containers[own.payload] : nullptr;
}

std::span<const NodeId> Value::children() const {
    if (kind() == Kind::Tuple) return {document_->tupleItems.data() + node().payload, node().size};
    if (const auto* held = container()) return document_->itemLists[held->itemList];
    return {};
}

bool Value::isSequence() const {
    return kind() == Kind::Tuple || kind() == Kind::List || (kind() == Kind::Object && size() > 0);
}

size_t Value::size() const {
    return isDict() ? 0 : children().size();
}

Value Value::at(size_t index) const {
    return index < size() ? Value(*document_, children()[index]) : Value();
}

std::vector<Value> Value::items() const {
    std::vector<Value> values;
    for (const NodeId id : children().first(size())) values.emplace_back(*document_, id);
    return values;
}

bool Value::isDict() const {
    return container() != nullptr && container()->keyed;
}

std::vector<Value::Entry> Value::entries(size_t most) const {
    std::vector<Entry> pairs;
    const auto ids = children().first(2 * std::min(most, entryCount()));
    pairs.reserve(ids.size() / 2);
    for (size_t i = 0; i + 1 < ids.size(); i += 2) {
        pairs.push_back({{*document_, ids[i]}, {*document_, ids[i + 1]}});
    }
    return pairs;
}

std::optional<NodeId> Value::find(std::string_view key) const {
    if (!isDict()) return std::nullopt;
    const auto ids = children();
    for (size_t end = ids.size(); end >= 2; end -= 2) {  // as in Python, the last assignment wins
        if (Value(*document_, ids[end - 2]).text() == key) return ids[end - 1];
    }
    return std::nullopt;
}

Value Value::operator[](std::string_view key) const {
    const auto found = find(key);
    return found ? Value(*document_, *found) : Value();
}

bool Value::contains(std::string_view key) const {
    return find(key).has_value();
}

std::string_view Value::className() const {
    const Document::Node named = kind() == Kind::Object ? document_->nodes[container()->callee] : node();
    if (named.kind != Kind::Global) return {};
    return std::string_view(document_->texts).substr(named.payload, named.size);
}

Value Value::arguments() const {
    if (kind() == Kind::PersistentId) return {*document_, node().payload};
    return container() != nullptr ? Value(*document_, container()->arguments) : Value();
}

Value Value::callee() const {
    return container() != nullptr ? Value(*document_, container()->callee) : Value();
}

Value Value::state() const {
    return container() != nullptr ? Value(*document_, container()->state) : Value();
}

}  // namespace lens::pickle
