#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/base/limits.h"
#include "core/formats/bytes.h"
#include "core/formats/pickle.h"
#include "core/formats/pickle_opcodes.h"

namespace lens::pickle {
namespace {

static_assert(limits::kPickleBytes <= 1 << 28 && limits::kPickleValues < 1 << 28, "a size must fit its node");

class Parser {
public:
    explicit Parser(std::string_view bytes) : bytes_(bytes) {}

    std::unique_ptr<const Document> run() {
        for (Op op = take<Op>(); op != Op::Stop; op = take<Op>()) execute(op);
        document_->root = pop();
        document_->bytesParsed = position_;
        return std::move(document_);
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
            case Op::NewTrue: return pushNode(Kind::Bool, 1);
            case Op::NewFalse: return pushNode(Kind::Bool, 0);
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
            case Op::EmptyList: return pushContainer(Kind::List, {});
            case Op::EmptySet: return pushContainer(Kind::Set, {});
            case Op::EmptyDict: return pushContainer(Kind::Dict, {.keyed = true});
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
            case Op::BinPersId: return makePersistentId();
            case Op::Stop: return;
        }
        fail(fmt::format("has opcode 0x{:02x}, which torch.save does not write", static_cast<int>(op)));
    }

    [[noreturn]] void fail(std::string_view problem) const {
        throw Malformed("its pickle {} (at byte {})", problem, position_);
    }

    std::string_view takeBytes(uint64_t count) {
        if (count > bytes_.size() - position_) throw EndOfInput();
        position_ += count;
        return bytes_.substr(position_ - count, count);
    }

    template <class T>
    T take() {
        return loadLittle<T>(takeBytes(sizeof(T)));
    }

    template <class Length>
    std::string_view takeCounted() {
        return takeBytes(take<Length>());
    }

    std::string_view takeLine() {
        const size_t end = bytes_.find('\n', position_);
        if (end == std::string_view::npos) throw EndOfInput();
        const std::string_view line = takeBytes(end - position_ + 1);
        return line.substr(0, line.size() - 1);
    }

    void spend(size_t values) {
        spent_ += static_cast<int64_t>(values);
        if (spent_ > limits::kPickleValues) {
            fail(fmt::format("is past the limit of {} values", limits::kPickleValues));
        }
    }

    void push(NodeId id) {
        spend(1);
        stack_.push_back(id);
    }

    /// Where the top `count` values start.
    size_t lastFew(size_t count) const {
        if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) {
            fail("takes more values than it gave");
        }
        return stack_.size() - count;
    }

    NodeId top() const { return stack_[lastFew(1)]; }

    NodeId pop() {
        const NodeId id = top();
        stack_.pop_back();
        return id;
    }

    void mark() {
        if (std::ssize(marks_) >= limits::kNesting) {
            fail(fmt::format("is past the depth limit of {}", limits::kNesting));
        }
        marks_.push_back(stack_.size());
    }

    size_t popMark() {
        if (marks_.empty()) fail("closes a list that it never opened");
        const size_t first = marks_.back();
        marks_.pop_back();
        return first;
    }

    void pushNode(Kind kind, int64_t payload, size_t size = 0) {
        push(static_cast<NodeId>(document_->nodes.size()));
        document_->nodes.push_back(
            Document::Node{kind, static_cast<uint32_t>(size), static_cast<uint32_t>(payload)});
    }

    void pushNumber(Kind kind, int64_t bits) {
        if (std::in_range<uint32_t>(bits)) return pushNode(kind, bits);
        pushNode(kind, std::ssize(document_->wideNumbers), 1);
        document_->wideNumbers.push_back(bits);
    }

    void pushLong(std::string_view digits) {
        if (digits.size() > sizeof(int64_t)) return pushText(Kind::BigInt, digits);
        std::string extended(digits);
        extended.resize(sizeof(int64_t), !digits.empty() && (digits.back() & 0x80) != 0 ? '\xff' : '\0');
        pushNumber(Kind::Int, loadLittle<int64_t>(extended));
    }

    void pushText(Kind kind, std::string_view text) {
        if (std::ssize(document_->texts) + std::ssize(text) >= limits::kPickleBytes) {
            fail("holds too much text");
        }
        pushNode(kind, std::ssize(document_->texts), text.size());
        document_->texts += text;
    }

    void pushContainer(Kind kind, Document::Container container) {
        pushNode(kind, std::ssize(document_->containers));
        document_->containers.push_back(container);
    }

    void moveStackInto(std::vector<NodeId>& items, size_t first) {
        items.insert(items.end(), stack_.begin() + static_cast<ptrdiff_t>(first), stack_.end());
        stack_.resize(first);
    }

    void makeTuple(size_t first) {
        const int64_t start = std::ssize(document_->tupleItems);
        const size_t size = stack_.size() - first;
        moveStackInto(document_->tupleItems, first);
        pushNode(Kind::Tuple, start, size);
    }

    Document::Container& containerAt(NodeId id) {
        const Document::Node& node = document_->nodes[id];
        if (node.kind < Kind::List || node.kind > Kind::Object) {
            fail("fills something that is not a container");
        }
        return document_->containers[node.payload];
    }

    std::vector<NodeId>& itemsOf(Document::Container& container) {
        if (container.itemList == 0) {
            container.itemList = static_cast<uint32_t>(document_->itemLists.size());
            document_->itemLists.emplace_back();
        }
        return document_->itemLists[container.itemList];
    }

    void fill(size_t first, bool keyed) {
        if (first == 0) fail("fills a container that it never made");
        const NodeId id = stack_[first - 1];
        Document::Container& target = containerAt(id);
        if (valueOf(id).kind() == Kind::Object && document_->itemLists[target.itemList].empty()) {
            target.keyed = keyed;
        }
        if (target.keyed != keyed || (keyed && (stack_.size() - first) % 2 != 0)) {
            fail("mixes up a list and a dict");
        }
        moveStackInto(itemsOf(target), first);
    }

    void remember(size_t slot) {
        // Python numbers the slots in order, so none is far past the byte count.
        constexpr size_t kSlack = 256;
        if (slot > position_ + kSlack || slot > limits::kPickleValues) fail("uses an impossible memo slot");
        if (slot >= memo_.size()) memo_.resize(slot + 1, kUnset);
        memo_[slot] = top();
    }

    void recall(size_t slot) {
        if (slot >= memo_.size() || memo_[slot] == kUnset) fail("recalls a value that it never stored");
        push(memo_[slot]);
    }

    void pushGlobal(std::string_view module, std::string_view name) {
        if (std::ssize(module) + std::ssize(name) > limits::kNameBytes) {
            fail("names an impossibly long class");
        }
        // Few classes are named, but perhaps once for each tensor, so their texts are shared.
        const auto [known, isNew] =
            globals_.try_emplace(fmt::format("{}.{}", module, name), std::ssize(document_->texts));
        if (isNew) return pushText(Kind::Global, known->first);
        pushNode(Kind::Global, known->second, known->first.size());
    }

    void readGlobal() {
        const std::string_view module = takeLine();
        pushGlobal(module, takeLine());
    }

    void makeGlobal() {
        const auto name = valueOf(pop()).text();
        const auto module = valueOf(pop()).text();
        if (!name || !module) fail("names a class with something other than text");
        pushGlobal(*module, *name);
    }

    void makeObject(Making making) {
        Document::Container object{.making = making};
        object.arguments = pop();
        object.callee = pop();
        if (valueOf(object.callee).className() == "collections.OrderedDict") {
            object.keyed = true;
            // Python 2 passed the pairs to the constructor.
            for (const Value& pair : valueOf(object.arguments).at(0).items()) {
                spend(2);
                itemsOf(object).push_back(pair.at(0).id());
                itemsOf(object).push_back(pair.at(1).id());
            }
        }
        pushContainer(Kind::Object, object);
    }

    void makeOldStyleObject() {
        const size_t first = popMark();
        if (first >= stack_.size()) fail("makes an object of no class");
        makeTuple(first + 1);
        makeObject(Making::Other);
    }

    void build() {
        const NodeId state = pop();
        containerAt(top()).state = state;
    }

    void makePersistentId() {
        const NodeId id = pop();
        pushNode(Kind::PersistentId, id);
        document_->persistentIds.push_back(top());
    }

    Value valueOf(NodeId id) const { return {*document_, id}; }

    std::string_view bytes_;
    size_t position_ = 0;
    int64_t spent_ = 0;
    std::unique_ptr<Document> document_ = std::make_unique<Document>();
    std::vector<NodeId> stack_;
    std::vector<size_t> marks_;
    std::vector<NodeId> memo_;
    std::unordered_map<std::string, int64_t> globals_;  // where each name lies in the texts
};

}  // namespace

std::unique_ptr<const Document> parse(std::string_view bytes) {
    return Parser(bytes).run();
}

}  // namespace lens::pickle
