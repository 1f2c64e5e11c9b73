#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

/// A pickle as inert data. Nothing that it names is ever looked up or called: a call becomes a record of
/// its class, arguments and state.
namespace lens::pickle {

enum class Kind : uint8_t {
    None,
    Bool,
    Int,
    BigInt,  // beyond 64 bits
    Float,
    Text,
    Bytes,
    Global,
    Tuple,
    List,
    Set,
    Dict,
    Object,
    PersistentId,
};

/// How an object comes about: by a call, by `__new__`, or in a way whose record is incomplete.
enum class Making : uint8_t { Call, New, Other };

using NodeId = uint32_t;

/// Nodes refer to each other by number, so shared and cyclic containers need no care. A tensor takes some
/// twenty nodes, so they are kept small, and in deques, which grow without a second copy.
struct Document {
    /// By kind, the payload is a place in one of the pools below, a persistent id's value, or a small number.
    struct Node {
        Kind kind : 4 = Kind::None;
        uint32_t size : 28 = 0;  // of a text or a tuple; of a number, 1 if it is among the wide ones
        uint32_t payload = 0;
    };
    struct Container {
        uint32_t itemList = 0;  // list 0 stays empty, as most objects are never filled
        NodeId callee = 0;
        NodeId arguments = 0;
        NodeId state = 0;
        bool keyed = false;  // keys and values alternate among its items
        Making making = Making::Call;
    };

    std::deque<Node> nodes{Node{}};  // node 0 is None
    std::string texts;
    std::vector<int64_t> wideNumbers;  // the bits of those that do not fit a payload
    std::vector<NodeId> tupleItems;
    std::deque<Container> containers;
    std::vector<std::vector<NodeId>> itemLists{std::vector<NodeId>{}};
    std::vector<NodeId> persistentIds;
    NodeId root = 0;
    size_t bytesParsed = 0;
};

/// A view of one node, valid while its document lives. Asking for what is not there gives None.
class Value {
public:
    struct Entry;

    Value() = default;
    Value(const Document& document, NodeId id) : document_(&document), id_(id) {}

    NodeId id() const { return id_; }
    Kind kind() const { return node().kind; }
    bool isNone() const { return kind() == Kind::None; }
    bool isTrue() const { return kind() == Kind::Bool && node().payload != 0; }
    std::optional<int64_t> integer() const;
    std::optional<double> number() const;
    std::optional<std::string_view> text() const;
    /// Of bytes, or the little-endian digits of a big integer.
    std::string_view bytes() const;

    /// Lists, tuples, and objects that were appended to.
    bool isSequence() const;
    std::vector<Value> items() const;
    size_t size() const;
    Value at(size_t index) const;

    /// Dicts, and objects that were filled like one. Entries keep their order.
    bool isDict() const;
    std::vector<Entry> entries(size_t most = SIZE_MAX) const;
    size_t entryCount() const { return isDict() ? children().size() / 2 : 0; }
    /// These two search the whole dict.
    Value operator[](std::string_view key) const;
    bool contains(std::string_view key) const;

    /// "module.name", of a global or of what an object calls.
    std::string_view className() const;

    /// Of an object's call; of a persistent id, the id itself.
    Value arguments() const;
    Value state() const;
    Value callee() const;
    Making making() const { return container() != nullptr ? container()->making : Making::Other; }

    /// Of the whole pickle that the value is in.
    size_t pickleBytes() const { return document_ != nullptr ? document_->bytesParsed : 0; }

private:
    Document::Node node() const { return document_ != nullptr ? document_->nodes[id_] : Document::Node{}; }
    int64_t numberBits() const;
    const Document::Container* container() const;
    std::span<const NodeId> children() const;
    std::optional<NodeId> find(std::string_view key) const;

    const Document* document_ = nullptr;
    NodeId id_ = 0;
};

struct Value::Entry {
    Value key;
    Value value;
};

class EndOfInput : public Malformed {
public:
    EndOfInput() : Malformed("its pickle ends before its STOP opcode") {}
};

/// Parses the pickle at the front of `bytes`: protocols 2 to 5, within `limits`.
std::unique_ptr<const Document> parse(std::string_view bytes);

inline Value rootOf(const Document& document) {
    return {document, document.root};
}

}  // namespace lens::pickle
