// For a pickle of millions of small objects, which as a Document would take ten times its size. Only the
// fields that were asked for are kept, at four bytes each, and equal texts and tuples are kept once: so two
// of them are equal just if their numbers are.

#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/formats/pickle.h"
#include "core/io/input_file.h"

namespace lens::pickle {

/// The fields to keep of one class. Of a state that is a tuple, they are its first items.
struct Schema {
    std::string_view className;  // without its module
    std::vector<std::string_view> fields;
};

/// Asking for what is not there gives 0, which is None, or nothing.
class Records {
public:
    /// The schemas must outlive it. Throws Malformed.
    Records(const InputFile& file, std::span<const Schema> schemas);

    NodeId root() const { return root_; }

    bool isOf(NodeId id, const Schema& schema) const;
    NodeId field(NodeId id, const Schema& schema, std::string_view name) const;

    std::optional<int64_t> integer(NodeId id) const;
    /// Also of a global, as "module.name".
    std::optional<std::string_view> text(NodeId id) const;
    /// A `torch.Size` is one too.
    bool isTuple(NodeId id) const;
    /// Of a tuple or a list. Of a dict, keys and values in turn.
    std::span<const NodeId> items(NodeId id) const;

private:
    friend class RecordsBuilder;

    std::span<const Schema> schemas_;
    std::deque<int64_t> wideIntegers_;
    std::deque<std::string> texts_;
    std::deque<std::vector<NodeId>> tuples_;
    std::unordered_map<NodeId, std::vector<NodeId>> containers_;  // those that hold anything
    std::deque<NodeId> fields_;                                   // of each object, after its schema's number
    NodeId root_ = 0;
};

}  // namespace lens::pickle
