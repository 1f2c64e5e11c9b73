// A pickle is a program for a stack machine. This runs it, and leaves it to a Builder what becomes of the
// values: a whole Document, or only the few Records that a huge pickle is read for.

#pragma once

#include <deque>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "core/base/limits.h"
#include "core/formats/bytes.h"
#include "core/formats/pickle.h"
#include "core/formats/pickle_input.h"
#include "core/formats/pickle_opcodes.h"

namespace lens::pickle {

/// What a Builder throws: words that complete "its pickle".
struct Nonsense {
    std::string problem;
};

/// A Builder makes values and numbers them, with None as 0.
template <class Builder>
concept BuildsValues = requires(Builder builder, NodeId id, std::span<const NodeId> items,
                                std::string_view text) {
    id = builder.number(Kind::Int, int64_t{});
    id = builder.text(Kind::Text, text);
    id = builder.tuple(items);
    id = builder.container(Kind::List);
    id = builder.global(text, text);
    id = builder.object(Making::Call, id, id);
    id = builder.persistentId(id);
    builder.fill(id, items, /*keyed=*/true);
    builder.build(id, id);
    text = *builder.textOf(id);
};

template <BuildsValues Builder>
class Machine {
public:
    Machine(Input& input, Builder& builder, int64_t mostValues)
        : input_(input), builder_(builder), mostValues_(mostValues) {}

    /// Returns the root.
    NodeId run() {
        try {
            for (Op op = take<Op>(); op != Op::Stop; op = take<Op>()) execute(op);
            return pop();
        } catch (const Nonsense& nonsense) {
            throw Malformed("its pickle {} (at byte {})", nonsense.problem, input_.position());
        }
    }

private:
    static constexpr NodeId kUnset = std::numeric_limits<NodeId>::max();

    void execute(Op op) {
        switch (op) {
            case Op::Proto: take<uint8_t>(); return;
            case Op::Frame: take<uint64_t>(); return;
            case Op::Mark: return mark();
            case Op::Pop: pop(); return;
            case Op::PopMark: return stack_.resize(popMark());
            case Op::Dup: return push(top());

            case Op::None: return push(0);
            case Op::NewTrue: return pushNumber(Kind::Bool, 1);
            case Op::NewFalse: return pushNumber(Kind::Bool, 0);
            case Op::BinInt: return pushNumber(Kind::Int, take<int32_t>());
            case Op::BinInt1: return pushNumber(Kind::Int, take<uint8_t>());
            case Op::BinInt2: return pushNumber(Kind::Int, take<uint16_t>());
            case Op::Long1: return pushLong(takeCounted<uint8_t>());
            case Op::Long4: return pushLong(takeCounted<uint32_t>());
            case Op::BinFloat:
                return pushNumber(Kind::Float, static_cast<int64_t>(__builtin_bswap64(take<uint64_t>())));

            case Op::ShortBinString:
            case Op::ShortBinUnicode: return pushText(Kind::Text, takeCounted<uint8_t>());
            case Op::BinString:
            case Op::BinUnicode: return pushText(Kind::Text, takeCounted<uint32_t>());
            case Op::BinUnicode8: return pushText(Kind::Text, takeCounted<uint64_t>());
            case Op::ShortBinBytes: return pushText(Kind::Bytes, takeCounted<uint8_t>());
            case Op::BinBytes: return pushText(Kind::Bytes, takeCounted<uint32_t>());
            case Op::BinBytes8:
            case Op::ByteArray8: return pushText(Kind::Bytes, takeCounted<uint64_t>());

            case Op::EmptyTuple: return makeTuple(stack_.size());
            case Op::Tuple1: return makeTuple(lastFew(1));
            case Op::Tuple2: return makeTuple(lastFew(2));
            case Op::Tuple3: return makeTuple(lastFew(3));
            case Op::Tuple:
            case Op::FrozenSet: return makeTuple(popMark());
            case Op::EmptyList: return push(builder_.container(Kind::List));
            case Op::EmptySet: return push(builder_.container(Kind::Set));
            case Op::EmptyDict: return push(builder_.container(Kind::Dict));
            case Op::Append: return fill(lastFew(1), false);
            case Op::Appends:
            case Op::AddItems: return fill(popMark(), false);
            case Op::SetItem: return fill(lastFew(2), true);
            case Op::SetItems: return fill(popMark(), true);

            case Op::BinPut: return remember(take<uint8_t>());
            case Op::LongBinPut: return remember(take<uint32_t>());
            case Op::Memoize: return remember(memo_.size());
            case Op::BinGet: return recall(take<uint8_t>());
            case Op::LongBinGet: return recall(take<uint32_t>());

            case Op::Global: return readGlobal();
            case Op::StackGlobal: return makeGlobal();
            case Op::NewObjEx: pop(); return makeObject(Making::Other);
            case Op::NewObj: return makeObject(Making::New);
            case Op::Reduce: return makeObject(Making::Call);
            case Op::Obj: return makeOldStyleObject();
            case Op::Build: return build();
            case Op::BinPersId: return push(builder_.persistentId(pop()));
            case Op::Stop: return;
        }
        throw Nonsense{
            fmt::format("has opcode 0x{:02x}, which torch.save does not write", static_cast<int>(op))};
    }

    template <class T>
    T take() {
        return loadLittle<T>(input_.take(sizeof(T)));
    }

    template <class Length>
    std::string_view takeCounted() {
        return input_.take(take<Length>());
    }

    void push(NodeId id) {
        ++pushed_;
        if (pushed_ > mostValues_ || std::ssize(stack_) > limits::kPickleValues)
            throw Nonsense{fmt::format("is past the limit of {} values", pushed_ - 1)};
        stack_.push_back(id);
    }

    /// Where the top `count` values start.
    size_t lastFew(size_t count) const {
        if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back()))
            throw Nonsense{"takes more values than it gave"};
        return stack_.size() - count;
    }

    NodeId top() const { return stack_[lastFew(1)]; }

    NodeId pop() {
        const NodeId id = top();
        stack_.pop_back();
        return id;
    }

    void mark() {
        if (std::ssize(marks_) >= limits::kNesting)
            throw Nonsense{fmt::format("is past the depth limit of {}", limits::kNesting)};
        marks_.push_back(stack_.size());
    }

    size_t popMark() {
        if (marks_.empty()) throw Nonsense{"closes a list that it never opened"};
        const size_t first = marks_.back();
        marks_.pop_back();
        return first;
    }

    void pushNumber(Kind kind, int64_t bits) { push(builder_.number(kind, bits)); }
    void pushText(Kind kind, std::string_view text) { push(builder_.text(kind, text)); }

    void pushLong(std::string_view digits) {
        if (digits.size() > sizeof(int64_t)) return pushText(Kind::BigInt, digits);
        std::string extended(digits);
        extended.resize(sizeof(int64_t), !digits.empty() && (digits.back() & 0x80) != 0 ? '\xff' : '\0');
        pushNumber(Kind::Int, loadLittle<int64_t>(extended));
    }

    void makeTuple(size_t first) {
        const NodeId tuple = builder_.tuple(std::span(stack_).subspan(first));
        stack_.resize(first);
        push(tuple);
    }

    void fill(size_t first, bool keyed) {
        if (first == 0) throw Nonsense{"fills a container that it never made"};
        if (keyed && (stack_.size() - first) % 2 != 0) throw Nonsense{"mixes up a list and a dict"};
        builder_.fill(stack_[first - 1], std::span(stack_).subspan(first), keyed);
        stack_.resize(first);
    }

    void remember(size_t slot) {
        // Python numbers the slots in order, so none is far past the byte count.
        constexpr size_t kSlack = 256;
        if (slot > input_.position() + kSlack || slot > static_cast<size_t>(mostValues_))
            throw Nonsense{"uses an impossible memo slot"};
        if (slot == memo_.size()) return memo_.push_back(top());
        if (slot > memo_.size()) memo_.resize(slot + 1, kUnset);
        memo_[slot] = top();
    }

    void recall(size_t slot) {
        if (slot >= memo_.size() || memo_[slot] == kUnset)
            throw Nonsense{"recalls a value that it never stored"};
        push(memo_[slot]);
    }

    void pushGlobal(std::string_view module, std::string_view name) {
        if (std::ssize(module) + std::ssize(name) > limits::kNameBytes)
            throw Nonsense{"names an impossibly long class"};
        push(builder_.global(module, name));
    }

    void readGlobal() {
        const std::string module(input_.takeLine());
        pushGlobal(module, input_.takeLine());
    }

    void makeGlobal() {
        const auto name = builder_.textOf(pop());
        const auto module = builder_.textOf(pop());
        if (!name || !module) throw Nonsense{"names a class with something other than text"};
        pushGlobal(*module, *name);
    }

    void makeObject(Making making) {
        const NodeId arguments = pop();
        const NodeId callee = pop();
        push(builder_.object(making, callee, arguments));
    }

    void makeOldStyleObject() {
        const size_t first = popMark();
        if (first >= stack_.size()) throw Nonsense{"makes an object of no class"};
        makeTuple(first + 1);
        makeObject(Making::Other);
    }

    void build() {
        const NodeId state = pop();
        builder_.build(top(), state);
    }

    Input& input_;
    Builder& builder_;
    int64_t mostValues_;
    int64_t pushed_ = 0;
    std::vector<NodeId> stack_;
    std::vector<size_t> marks_;
    std::deque<NodeId> memo_;  // which grows without a second copy
};

}  // namespace lens::pickle
